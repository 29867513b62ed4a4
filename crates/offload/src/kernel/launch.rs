//! Loads a Rust kernel, and works out a launch of it from its arguments.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{ptr, slice};

use offload_core::backend::{PanicSites, Trusted};
use offload_device::internal::{
    Buffer, Entry, GroupType, HEADER_WORDS, MAX_WORDS, Readable, Value, Writable,
};

use super::cpu;
use super::submit::{self, Submit};
use crate::{
    Argument, Device, Error, ErrorKind, HostKernel, Image, Kernel, Launch, Result, View, ViewMut,
};

/// A kernel's type that has been compiled: any that is not generic, and each instance that
/// `#[kernel]` lists. Generic code that loads a kernel names it as a bound.
///
/// # Safety
///
/// Only `#[kernel]` implements it.
pub unsafe trait Instance: Entry {
    /// The kernel's name in its images.
    const NAME: &str;
    /// Its images.
    #[doc(hidden)]
    const BUNDLE: &[u8];
    /// The fingerprint of its layout on the GPUs and whether it prints, and then a line for each place where it can panic.
    #[doc(hidden)]
    const NOTES: &str;
}

/// The code of `K` for every device.
pub const fn image<K: Instance>() -> Image<'static> {
    // SAFETY: only a `Planner` of `K` launches it safely, whose arguments are what `run_group` takes.
    Image::new(K::BUNDLE)
        .with_host(const { &[unsafe { HostKernel::from_rust(K::NAME, cpu::run_group::<K>) }] })
}

/// A loaded `K`, inside that type.
pub struct Loaded<K> {
    kernel: Kernel<Trusted>,
    prints: bool,
    /// What it calls itself in a panic report.
    number: u64,
    of: PhantomData<fn(K) -> K>,
}

impl<K: Instance> Loaded<K> {
    /// Loads `K`.
    pub fn new(device: &Device) -> Result<Self> {
        let (header, sites) = K::NOTES.split_once('\n').unwrap_or_default();
        let (fingerprint, flag) = header.split_once(' ').unwrap_or((header, ""));
        if u64::from_str_radix(fingerprint, 16) != Ok(K::LAYOUT.fingerprint) {
            let message = format!(
                "a parameter of kernel `{}` has another size on the GPUs than on the host: \
                 give its type's crate the same features in both builds",
                K::NAME
            );
            return Err(Error::new(ErrorKind::SignatureMismatch, message));
        }
        let is_cpu = device.info().backend == crate::Backend::Cpu;
        let prints = flag == "prints" && !is_cpu;
        // SAFETY: the bundle is the build's output for this very function, with the same layout.
        let module = unsafe { device.load(image::<K>()) }?;
        let kernel = module.kernel(K::NAME)?;
        if is_cpu {
            cpu::note_panic_places();
        }
        let number = PanicSites {
            kernel: K::NAME,
            sites,
        }
        .register();
        Ok(Self {
            kernel,
            prints,
            number,
            of: PhantomData,
        })
    }
}

impl<K> std::fmt::Debug for Loaded<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kernel.fmt(f)
    }
}

/// Takes the place of an argument that [`Planner::launch`] supplies.
#[inline(always)]
pub fn spare<'a>() -> Argument<'a> {
    Argument::words(&[])
}

/// Collects a launch's block of words and its grid, from one parameter of `K` after another.
// Invariants: the words from the end of the header up to `len` are initialised.
#[derive(Debug)]
pub struct Planner<K> {
    words: [MaybeUninit<u64>; MAX_WORDS],
    len: usize,
    /// The grid, and the parameter that gave it, from those of one dimension and those of three.
    linear: Option<(&'static str, [usize; 3])>,
    shaped: Option<(&'static str, [usize; 3])>,
    kernel: PhantomData<K>,
}

#[allow(missing_docs, clippy::new_without_default)]
impl<K: Entry> Planner<K> {
    #[inline(always)]
    pub fn new() -> Self {
        let words = [MaybeUninit::uninit(); MAX_WORDS];
        Self {
            words,
            len: HEADER_WORDS,
            linear: None,
            shaped: None,
            kernel: PhantomData,
        }
    }

    #[inline(always)]
    pub fn value<V: Value>(&mut self, name: &'static str, value: &V) -> Result<()> {
        let (bytes, grid) = value.plan();
        for bytes in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            self.push(u64::from_ne_bytes(word));
        }
        grid.map_or(Ok(()), |grid| agree(&mut self.shaped, name, grid))
    }

    #[inline(always)]
    pub fn read<'a, B: Readable>(
        &mut self,
        name: &'static str,
        view: View<'a, B::Element>,
        shape: B::Shape,
    ) -> Result<Argument<'a>> {
        self.buffer::<B>(name, view.len(), shape)
            .map(|()| Argument::input(view))
    }

    #[inline(always)]
    pub fn write<'a, B: Writable>(
        &mut self,
        name: &'static str,
        view: ViewMut<'a, B::Element>,
        shape: B::Shape,
    ) -> Result<Argument<'a>> {
        self.buffer::<B>(name, view.len(), shape)
            .map(|()| Argument::in_out(view))
    }

    #[inline(always)]
    fn buffer<B: Buffer>(&mut self, name: &'static str, len: usize, shape: B::Shape) -> Result<()> {
        let plan = B::plan(len, shape)
            .map_err(|problem| invalid(format_args!("`{name}`, with {len} elements, {problem}")))?;
        for word in &plan.words[..B::LAYOUT.words] {
            self.push(*word as u64);
        }
        match B::LAYOUT.dimensions {
            0 => Ok(()),
            1 => agree(&mut self.linear, name, plan.groups),
            _ => agree(&mut self.shaped, name, plan.groups),
        }
    }

    #[inline(always)]
    fn push(&mut self, word: u64) {
        self.words[self.len].write(word);
        self.len += 1;
    }

    /// # Safety
    ///
    /// Each parameter of `K` has been planned, in order. `arguments` are what that gave for its
    /// buffers, and then two [`spare`] ones.
    #[inline(always)]
    pub unsafe fn launch<const N: usize>(
        &mut self,
        loaded: &Loaded<K>,
        on: impl Submit,
        arguments: [Argument<'_>; N],
    ) -> Result<()> {
        let (_, grid @ [x, y, z]) = self.shaped.or(self.linear).unwrap_or_default();
        if let Some((name, _)) = self.shaped {
            agree(
                &mut self.linear,
                name,
                [x.saturating_mul(y).saturating_mul(z), 1, 1],
            )?;
        }
        for (index, argument) in arguments.iter().enumerate() {
            if arguments[..index]
                .iter()
                .any(|earlier| earlier.conflicts_with(argument))
            {
                return Err(invalid(format_args!(
                    "buffer {index} overlaps an earlier one, and one of them is written"
                )));
            }
        }
        on.with_report(
            #[inline(always)]
            |mut on, report, serial| {
                let header: [u64; HEADER_WORDS] =
                    [serial, loaded.number, x as u64, y as u64, z as u64];
                self.words[..HEADER_WORDS].copy_from_slice(&header.map(MaybeUninit::new));
                // SAFETY: the header has just been written, and the invariant covers the rest.
                let words =
                    unsafe { slice::from_raw_parts(ptr::from_ref(&self.words).cast(), self.len) };
                // An empty buffer may have no address, and a slice needs one.
                let mut arguments = arguments.map(|argument| match argument.memory_size() {
                    Some(0) => report.argument(),
                    _ => argument,
                });
                (arguments[N - 2], arguments[N - 1]) = (report.argument(), Argument::words(words));
                let launch = Launch::groups(grid, [K::Group::ITEMS as u32, 1, 1]);
                // SAFETY: the kernel is safe Rust. Its groups are those that each buffer was planned for,
                // so each stays within its own part, and the buffers that it writes overlap no other.
                unsafe {
                    match loaded.prints {
                        false => on.launch(&loaded.kernel, launch, arguments),
                        true => submit::launch_printing(
                            &mut on,
                            &loaded.kernel,
                            launch,
                            arguments.into(),
                        ),
                    }
                }
            },
        )
    }
}

/// Notes that the parameter `name` needs these groups, or fails if another needs different ones.
#[inline(always)]
fn agree(
    known: &mut Option<(&'static str, [usize; 3])>,
    name: &'static str,
    groups: [usize; 3],
) -> Result<()> {
    match *known.get_or_insert((name, groups)) {
        (_, theirs) if theirs == groups => Ok(()),
        (other, theirs) => Err(invalid(format_args!(
            "`{other}` is divided among {theirs:?} groups, but `{name}` among {groups:?}"
        ))),
    }
}

#[cold]
fn invalid(message: std::fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

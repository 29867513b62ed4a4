//! Loads a Rust kernel, and works out a launch of it from its arguments.

use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::slice;

use offload_core::backend::{Label, PanicReport, PanicSites, Trusted};
use offload_device::internal::{
    Buffer, Entry, GroupType, HEADER_WORDS, MAX_WORDS, Readable, Value, Writable,
};

use super::cpu;
use super::notes::Notes;
use super::submit::{self, Submit};
use crate::{Argument, Device, Error, ErrorKind, Image, Kernel, Launch, Result, View, ViewMut};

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
    /// Its file and line.
    #[doc(hidden)]
    const PLACE: &str;
    /// What the GPUs' build says about it.
    #[doc(hidden)]
    const NOTES: &str;
}

/// The code of `K` for every device.
pub const fn image<K: Instance>() -> Image<'static> {
    Image::new(K::BUNDLE).with_host(const { &[cpu::kernel::<K>()] })
}

/// A loaded `K`, inside that type.
pub struct Loaded<K> {
    kernel: Kernel<Trusted>,
    prints: bool,
    can_panic: bool,
    /// What it calls itself in a panic report.
    number: u64,
    of: PhantomData<fn(K) -> K>,
}

impl<K: Instance> Loaded<K> {
    /// Loads `K`.
    pub fn new(device: &Device) -> Result<Self> {
        let notes = Notes::of::<K>()?;
        let is_cpu = device.info().backend == crate::Backend::Cpu;
        let (prints, sites) = (notes.prints && !is_cpu, notes.sites);
        let on_cpu = [cpu::with_stack(cpu::kernel::<K>(), notes.variable_bytes)];
        // SAFETY: the bundle is the build's output for this very function, with the same layout.
        let module = unsafe { device.load(Image::new(K::BUNDLE).with_host(&on_cpu)) }?;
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
            can_panic: !sites.is_empty(),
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
// Invariants: the words from the end of the header up to `len` are initialised, and so are the
// first `scalars` labels.
#[derive(Debug)]
pub struct Planner<K> {
    words: [MaybeUninit<u64>; MAX_WORDS],
    len: usize,
    /// The name of each scalar, which takes at least a word. Only a recording reads them.
    labels: [MaybeUninit<Label>; MAX_WORDS],
    scalars: usize,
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
            labels: [const { MaybeUninit::uninit() }; MAX_WORDS],
            scalars: 0,
            linear: None,
            shaped: None,
            kernel: PhantomData,
        }
    }

    #[inline(always)]
    pub fn value<V: Value>(&mut self, name: &'static str, value: &V) -> Result<()> {
        let (bytes, grid) = value.plan();
        if !bytes.is_empty() {
            self.labels[self.scalars].write(Label::new::<V>(name, 8 * self.len));
            self.scalars += 1;
        }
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
    pub unsafe fn launch<'a, O: Submit, A: FnOnce() -> [Argument<'a>; N], const N: usize>(
        &mut self,
        loaded: &Loaded<K>,
        mut on: O,
        arguments: A,
    ) -> Result<()> {
        let (_, [x, y, z]) = self.shaped.or(self.linear).unwrap_or_default();
        if let Some((name, _)) = self.shaped {
            agree(
                &mut self.linear,
                name,
                [x.saturating_mul(y).saturating_mul(z), 1, 1],
            )?;
        }
        on.with_report(
            #[inline(always)]
            |on, report, serial| {
                let header: [u64; HEADER_WORDS] =
                    [serial, loaded.number, x as u64, y as u64, z as u64];
                // Only this copy's address is passed on, so the planner can stay in registers.
                let mut block = [MaybeUninit::uninit(); MAX_WORDS];
                block[..HEADER_WORDS].copy_from_slice(&header.map(MaybeUninit::new));
                block[HEADER_WORDS..self.len].copy_from_slice(&self.words[HEADER_WORDS..self.len]);
                // SAFETY: the header has just been written, and the invariant covers the rest.
                let words = unsafe { slice::from_raw_parts(block.as_ptr().cast(), self.len) };
                let mut arguments = arguments();
                let mut is_unusual = loaded.prints;
                for argument in &arguments {
                    is_unusual |= argument.is_empty_or_global();
                }
                arguments[N - 2] = match loaded.can_panic {
                    true => report.argument(),
                    false => report.unused_argument(),
                };
                arguments[N - 1] = match O::IS_RECORDING {
                    // SAFETY: these are initialised, by the invariant.
                    true => Argument::labelled_words(words, unsafe {
                        slice::from_raw_parts(self.labels.as_ptr().cast(), self.scalars)
                    }),
                    false => Argument::words(words),
                };
                let (kernel, items) = (&loaded.kernel, K::Group::ITEMS as u32);
                // Each arm makes its own, so that the first one's stays in registers.
                let launch = || Launch::groups([x, y, z], [items, 1, 1]);
                // SAFETY: the kernel is safe Rust, and so is sound whatever its buffers and scalars hold. Its groups are those that each buffer was planned for,
                // so each stays within its own part. Only globals can overlap a buffer that is written.
                unsafe {
                    match is_unusual {
                        false => on.launch(kernel, launch(), Own(&arguments, PhantomData::<A>)),
                        true => launch_unusual(
                            on,
                            kernel,
                            launch(),
                            &mut arguments,
                            report,
                            loaded.prints,
                        ),
                    }
                }
            },
        )
    }
}

/// Arguments with a type that no other launch has, because `A` is a closure of its own. So the whole
/// path is inlined, where each argument's kind and the group's size are constants.
struct Own<'r, 'a, A, const N: usize>(&'r [Argument<'a>; N], PhantomData<A>);

impl<'a, A, const N: usize> AsRef<[Argument<'a>]> for Own<'_, 'a, A, N> {
    #[inline(always)]
    fn as_ref(&self) -> &[Argument<'a>] {
        self.0
    }
}

/// Launches a kernel that prints, or that has an empty buffer or a global.
///
/// # Safety
///
/// As [`Queue::launch`](crate::Queue::launch), given that no written buffer overlaps another, that each has an address, and
/// a log if it `prints`.
#[cold]
unsafe fn launch_unusual<'a>(
    on: &mut impl Submit,
    kernel: &Kernel<Trusted>,
    launch: Launch,
    arguments: &mut [Argument<'a>],
    report: &'a PanicReport,
    prints: bool,
) -> Result<()> {
    for (index, argument) in arguments.iter().enumerate() {
        if (arguments[..index].iter()).any(|earlier| earlier.conflicts_with(argument)) {
            return Err(invalid(format_args!(
                "buffer {index} overlaps an earlier one, and one of them is written"
            )));
        }
    }
    // An empty buffer may have no address, and a slice needs one.
    (arguments.iter_mut())
        .filter(|argument| argument.memory_size() == Some(0))
        .for_each(|argument| *argument = report.argument());
    // SAFETY: the caller's promise, whose conditions now hold.
    unsafe {
        match prints {
            false => on.launch(kernel, launch, arguments),
            true => {
                let owned = arguments.iter_mut().map(|slot| mem::replace(slot, spare()));
                submit::launch_printing(on, kernel, launch, owned.collect())
            }
        }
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
        // Arrays would be compared in memory, which stalls on the stores that have just been made.
        (_, [x, y, z]) if x == groups[0] && y == groups[1] && z == groups[2] => Ok(()),
        (other, theirs) => Err(invalid(format_args!(
            "`{}` is divided among {:?} groups, but `{}` among {:?}",
            { other },
            { theirs },
            { name },
            { groups }
        ))),
    }
}

#[cold]
fn invalid(message: std::fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

//! What the simulator and its worker say to each other. Both run the same library.

use std::io::{self, ErrorKind, Read, Write};

/// Each gets one [`Reply`], as does the worker's start.
pub(super) enum Request {
    /// Compiles and links these SPIR-V modules, as the program with this number.
    Build(u64, Vec<Vec<u8>>),
    Run(Run),
    Release(u64),
}

pub(super) struct Run {
    pub program: u64,
    pub kernel: String,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub arguments: Vec<Argument>,
    pub segments: Vec<Segment>,
    /// The processor time after which the kernel is taken to hang.
    pub milliseconds: u64,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Argument {
    Value(Vec<u8>),
    /// An address in global memory, or zero.
    Pointer(u64),
    /// That many bytes of local memory.
    Local(u64),
}

/// Whole pages, and where the worker maps them.
pub(super) struct Segment {
    pub address: u64,
    pub bytes: Vec<u8>,
}

pub(super) enum Reply {
    /// After a run, with what each of its segments holds now.
    Done(Vec<Vec<u8>>),
    Refused(String),
    /// The worker got this signal, for this address or for zero, and is ending.
    Signal(u64, u64),
}

const SIGNAL_TAG: u64 = 2;

/// A [`Reply::Signal`] as it travels, for a signal handler, which cannot allocate.
pub(super) fn signal_reply(signal: u64, address: u64) -> [u64; 3] {
    [SIGNAL_TAG, signal, address]
}

pub(super) trait Wire: Sized {
    fn put(&self, to: &mut dyn Write) -> io::Result<()>;
    fn get(from: &mut dyn Read) -> io::Result<Self>;
}

/// Implements [`Wire`] as a struct's fields in order, or as a variant's tag and then its fields.
macro_rules! wire {
    (struct $name:ident { $($field:ident),* }) => {
        impl Wire for $name {
            fn put(&self, to: &mut dyn Write) -> io::Result<()> {
                $(self.$field.put(to)?;)*
                Ok(())
            }

            fn get(from: &mut dyn Read) -> io::Result<Self> {
                Ok(Self { $($field: Wire::get(from)?),* })
            }
        }
    };
    (enum $name:ident { $($tag:tt => $variant:ident($($field:ident),*)),* }) => {
        impl Wire for $name {
            fn put(&self, to: &mut dyn Write) -> io::Result<()> {
                match self {
                    $(Self::$variant($($field),*) => {
                        u64::put(&$tag, to)?;
                        $($field.put(to)?;)*
                    })*
                }
                Ok(())
            }

            fn get(from: &mut dyn Read) -> io::Result<Self> {
                match u64::get(from)? {
                    $($tag => {
                        $(let $field = Wire::get(from)?;)*
                        Ok(Self::$variant($($field),*))
                    })*
                    _ => Err(ErrorKind::InvalidData.into()),
                }
            }
        }
    };
}

wire!(enum Request { 0 => Build(program, modules), 1 => Run(run), 2 => Release(program) });
wire!(struct Run { program, kernel, groups, group_size, arguments, segments, milliseconds });
wire!(enum Argument { 0 => Value(bytes), 1 => Pointer(address), 2 => Local(len) });
wire!(struct Segment { address, bytes });
wire!(enum Reply { 0 => Done(segments), 1 => Refused(why), SIGNAL_TAG => Signal(signal, address) });

impl Wire for u64 {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        to.write_all(&self.to_ne_bytes())
    }

    fn get(from: &mut dyn Read) -> io::Result<Self> {
        let mut bytes = [0; 8];
        from.read_exact(&mut bytes)?;
        Ok(Self::from_ne_bytes(bytes))
    }
}

impl Wire for [u32; 3] {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.iter().try_for_each(|&it| u64::from(it).put(to))
    }

    fn get(from: &mut dyn Read) -> io::Result<Self> {
        Ok([u64::get(from)?, u64::get(from)?, u64::get(from)?].map(|it| it as u32))
    }
}

impl Wire for Vec<u8> {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        (self.len() as u64).put(to)?;
        to.write_all(self)
    }

    fn get(from: &mut dyn Read) -> io::Result<Self> {
        let (len, mut bytes) = (u64::get(from)?, Self::new());
        // A kernel may have overwritten anything in the worker, so a length can be absurd.
        bytes.try_reserve_exact(len as usize)?;
        match from.take(len).read_to_end(&mut bytes)? == len as usize {
            true => Ok(bytes),
            false => Err(ErrorKind::UnexpectedEof.into()),
        }
    }
}

impl Wire for String {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.as_bytes().to_vec().put(to)
    }

    fn get(from: &mut dyn Read) -> io::Result<Self> {
        Ok(Self::from_utf8_lossy(&Vec::get(from)?).into())
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        (self.len() as u64).put(to)?;
        self.iter().try_for_each(|it| it.put(to))
    }

    fn get(from: &mut dyn Read) -> io::Result<Self> {
        (0..u64::get(from)?).map(|_| T::get(from)).collect()
    }
}

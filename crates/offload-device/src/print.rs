//! The log that `println!` writes on a GPU, and how the host turns it into text.
//!
//! The log's first word counts the words that have been asked for. Pieces of lines follow it, each a
//! header and then its text or its value.

use core::fmt::{self, Write};

/// The size of a log.
pub const LOG_WORDS: usize = 32 << 10;

// The kinds of pieces. A zero ends the log.
const TEXT: u8 = 1;
const UNSIGNED: u8 = 2;
const SIGNED: u8 = 3;
const FLOAT: u8 = 4;
const BOOL: u8 = 5;
const CHAR: u8 = 6;

/// What a placeholder has after its colon.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Spec {
    pub style: u8,
    pub is_alternate: bool,
    pub is_zero_padded: bool,
    pub width: u8,
    pub precision: Option<u8>,
}

#[cfg(offload_gpu)]
pub use writing::Line;

#[cfg(offload_gpu)]
mod writing {
    use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    use core::{mem, slice};

    use super::*;
    use crate::gpu::{__offload_in_phase, __offload_item, __offload_log};

    #[diagnostic::on_unimplemented(
        note = "a kernel prints numbers of up to 64 bits, `bool` and `char`"
    )]
    pub trait Printable {
        /// Its kind, its size in bytes, and its bits.
        fn encode(&self) -> (u8, usize, u64);
    }

    impl<T: Printable> Printable for &T {
        fn encode(&self) -> (u8, usize, u64) {
            T::encode(self)
        }
    }

    impl<T: Printable> Printable for &mut T {
        fn encode(&self) -> (u8, usize, u64) {
            T::encode(self)
        }
    }

    macro_rules! printable {
        ($($kind:ident($($T:ty),*) = $convert:expr;)*) => {$($(
            impl Printable for $T {
                fn encode(&self) -> (u8, usize, u64) {
                    ($kind, size_of::<Self>(), $convert(*self) as u64)
                }
            }
        )*)*};
    }

    printable! {
        UNSIGNED(u8, u16, u32, u64, usize) = core::convert::identity;
        SIGNED(i8, i16, i32, i64, isize) = core::convert::identity;
        FLOAT(f32, crate::f16, crate::bf16) = |value| f32::from(value).to_bits();
        FLOAT(f64) = f64::to_bits;
        BOOL(bool) = u8::from;
        CHAR(char) = u32::from;
    }

    /// The part of the log that one line has been given.
    #[derive(Debug)]
    pub struct Line(&'static mut [u64]);

    #[allow(missing_docs)]
    impl Line {
        pub const fn words_for(text: &str) -> usize {
            1 + text.len().div_ceil(8)
        }

        /// The piece for `text`, for which `N` is `words_for`.
        pub const fn encode<const N: usize>(text: &str) -> [u64; N] {
            let (mut words, mut at) = ([0; N], 0);
            words[0] = TEXT as u64 | (text.len() as u64) << 8;
            while at < text.len() {
                words[1 + at / 8] |= (text.as_bytes()[at] as u64) << (at % 8 * 8);
                at += 1;
            }
            words
        }

        /// Room for `words`, unless the log is full or another item prints this line.
        pub fn start(words: usize) -> Option<Self> {
            if __offload_in_phase() == 0 && __offload_item() != 0 {
                return None;
            }
            // SAFETY: the log has `LOG_WORDS`, and the count gives each of the others to one item.
            unsafe {
                let count = AtomicU32::from_ptr(__offload_log().cast());
                // A full log stops counting, so that the count cannot wrap.
                if count.load(Relaxed) as usize >= LOG_WORDS {
                    return None;
                }
                let words = words.min(LOG_WORDS);
                let first = 1 + count.fetch_add(words as u32, Relaxed) as usize;
                if first + words <= LOG_WORDS {
                    return Some(Self(slice::from_raw_parts_mut(
                        __offload_log().add(first),
                        words,
                    )));
                } else if first < LOG_WORDS {
                    __offload_log().add(first).write(0);
                }
                None
            }
        }

        /// It has no way to panic, which in group code would part the first item from the others.
        pub fn push<const N: usize>(&mut self, piece: [u64; N]) {
            if let Some((own, rest)) = mem::take(&mut self.0).split_first_chunk_mut() {
                (*own, self.0) = (piece, rest);
            }
        }

        pub fn value(&mut self, value: &impl Printable, spec: Spec) {
            let (kind, size, bits) = value.encode();
            let flags = u8::from(spec.is_alternate)
                | u8::from(spec.is_zero_padded) << 1
                | u8::from(spec.precision.is_some()) << 2;
            let (width, precision) = (spec.width, spec.precision.unwrap_or(0));
            let header = [kind, size as u8, spec.style, flags, width, precision, 0, 0];
            self.push([u64::from_le_bytes(header), bits]);
        }
    }

    /// Evaluates a line's arguments, and then writes it.
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __print_line {
        ($words:expr, |$line:ident, $captured:ident, $values:ident| $write:block, $names:tt ($($value:expr),* $(,)?)) => {
            let ($captured, $values) = ($names, ($(&$value,)*));
            if let Some(mut $line) = $crate::internal::Line::start($words) $write
        };
    }
}

/// Writes the lines in `log`, which a launch has finished with.
pub fn render(log: &[u64], out: &mut impl Write) -> fmt::Result {
    let Some((&count, all)) = log.split_first() else {
        return Ok(());
    };
    let mut words = all.get(..count as usize).unwrap_or(all);
    while let [header @ 1..=u64::MAX, rest @ ..] = words {
        let [kind, size, style, flags, width, precision, ..] = header.to_le_bytes();
        let len = if kind == TEXT {
            (header >> 8) as usize
        } else {
            8
        };
        let (own, rest) = rest.split_at_checked(len.div_ceil(8)).ok_or(fmt::Error)?;
        if kind == TEXT {
            out.write_str(
                str::from_utf8(&bytemuck::cast_slice(own)[..len]).map_err(|_| fmt::Error)?,
            )?;
        } else {
            let precision = (flags & 4 != 0).then_some(precision);
            let spec = Spec {
                style,
                is_alternate: flags & 1 != 0,
                is_zero_padded: flags & 2 != 0,
                width,
                precision,
            };
            Value {
                kind,
                size,
                style,
                bits: own[0],
            }
            .write(spec, out)?;
        }
        words = rest;
    }
    match count as usize > all.len() {
        true => writeln!(
            out,
            "(the kernel printed over {} KiB, and the rest is lost)",
            (LOG_WORDS * 8) >> 10
        ),
        false => Ok(()),
    }
}

struct Value {
    kind: u8,
    size: u8,
    style: u8,
    bits: u64,
}

impl Value {
    /// Rust takes a placeholder's flags only from a literal.
    fn write(&self, spec: Spec, out: &mut impl Write) -> fmt::Result {
        let (w, p) = (usize::from(spec.width), spec.precision.map(usize::from));
        match (spec.is_alternate, spec.is_zero_padded, p) {
            (false, false, None) => write!(out, "{self:w$}"),
            (false, true, None) => write!(out, "{self:0w$}"),
            (true, false, None) => write!(out, "{self:#w$}"),
            (true, true, None) => write!(out, "{self:#0w$}"),
            (false, false, Some(p)) => write!(out, "{self:w$.p$}"),
            (false, true, Some(p)) => write!(out, "{self:0w$.p$}"),
            (true, false, Some(p)) => write!(out, "{self:#w$.p$}"),
            (true, true, Some(p)) => write!(out, "{self:#0w$.p$}"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        macro_rules! styled {
            ($value:expr $(, $style:literal $Trait:ident)*) => {
                match self.style {
                    $($style => fmt::$Trait::fmt(&$value, f),)*
                    b'?' => fmt::Debug::fmt(&$value, f),
                    _ => fmt::Display::fmt(&$value, f),
                }
            };
        }
        let unsigned = self.bits & u64::MAX >> (64 - 8 * self.size.clamp(1, 8));
        match self.kind {
            FLOAT if self.size == 8 => styled!(f64::from_bits(self.bits), b'e' LowerExp),
            FLOAT => styled!(f32::from_bits(self.bits as u32), b'e' LowerExp),
            SIGNED if !b"xXb".contains(&self.style) => {
                styled!(self.bits.cast_signed(), b'e' LowerExp)
            }
            SIGNED | UNSIGNED => {
                styled!(unsigned, b'e' LowerExp, b'x' LowerHex, b'X' UpperHex, b'b' Binary)
            }
            BOOL => styled!(self.bits != 0),
            CHAR => styled!(char::from_u32(self.bits as u32).ok_or(fmt::Error)?),
            _ => Err(fmt::Error),
        }
    }
}

//! `#[kernel]` and `println!`. Use them from `offload::kernel`.
//!
//! The attribute reads a function's signature and never its body. So it needs no parser of Rust, which the
//! build for GPUs would have to compile a second time.
#![forbid(unsafe_code)]

mod generate;
mod print;
mod signature;

use proc_macro::{Literal, Span, TokenStream, TokenTree};

/// Makes a function a kernel, and declares a type that loads and launches it.
///
/// For `fn saxpy`, that type is `Saxpy`. Its `launch` takes a queue or a recording, and then an
/// argument for each parameter but the group:
///
/// | Parameter | Argument |
/// |---|---|
/// | A `Pod` value, or a `Grid` | The same |
/// | `&[T]`, `&Chunk<T, N>` | `&buffer`, or a view |
/// | `&mut Chunk<T, N>`, `&mut Atomics<T>` | `&mut buffer`, or a mutable view |
/// | `&Matrix<T>`, and `&` or `&mut` of `Row<T>` and `Tile<T, W, H>` | The same, with the width: `(&buffer, width)` |
///
/// A generic kernel names the instances to compile: `#[kernel(<f32>, <u32>)]`.
#[proc_macro_attribute]
pub fn kernel(instances: TokenStream, function: TokenStream) -> TokenStream {
    let generated =
        signature::Kernel::parse(instances, function.clone()).map(|kernel| generate::all(&kernel));
    // The function stays either way, so that an error causes no others.
    function
        .into_iter()
        .chain(generated.unwrap_or_else(Error::into_tokens))
        .collect()
}

/// Prints a line to the host's standard output, from a kernel on any device.
///
/// It takes numbers of up to 64 bits, `bool` and `char`. A placeholder is `{}`, `{0}` or `{name}`, and
/// can have `#`, `0`, a width, a precision, and one of `?`, `x`, `X`, `b` and `e`.
///
/// Outside a phase it prints once for the group. A GPU's lines appear by the time that a wait sees the
/// launch end, in any order between items. One launch can print 256 KiB, and a last line says if more was lost.
#[proc_macro]
pub fn println(input: TokenStream) -> TokenStream {
    print::expand(input).unwrap_or_else(Error::into_tokens)
}

/// This crate's folder, as a string.
#[doc(hidden)]
#[proc_macro]
pub fn folder(_: TokenStream) -> TokenStream {
    TokenTree::from(Literal::string(env!("CARGO_MANIFEST_DIR"))).into()
}

struct Error(Span, &'static str);

impl Error {
    fn into_tokens(self) -> TokenStream {
        let Self(span, message) = self;
        let at_span = |mut token: TokenTree| {
            token.set_span(span);
            token
        };
        tokens(&format!("::core::compile_error! {{ {message:?} }}"))
            .into_iter()
            .map(at_span)
            .collect()
    }
}

/// `code` is ours, with pieces that came from tokens, so it lexes.
fn tokens(code: &str) -> TokenStream {
    code.parse().unwrap_or_default()
}

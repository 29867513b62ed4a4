#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.starts_with(b"\x7fELF") && !bytes.starts_with(b"!<arch>\n") {
        return Corpus::Reject;
    }
    offload_fuzz::check_spirv(bytes);
    Corpus::Keep
});

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.starts_with(b"\x03\x02\x23\x07") {
        return Corpus::Reject;
    }
    offload_fuzz::check_spirv(bytes);
    Corpus::Keep
});

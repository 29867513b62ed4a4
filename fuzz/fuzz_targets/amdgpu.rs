#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.starts_with(b"\x7fELF") {
        return Corpus::Reject;
    }
    offload_fuzz::check_amdgpu(bytes);
    Corpus::Keep
});

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.starts_with(b"__CLANG_OFFLOAD_BUNDLE__") {
        return Corpus::Reject;
    }
    offload_fuzz::check_bundle(bytes);
    Corpus::Keep
});

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.starts_with(b"\x50\xed\x55\xba") {
        return Corpus::Reject;
    }
    offload_fuzz::check_cuda(bytes);
    Corpus::Keep
});

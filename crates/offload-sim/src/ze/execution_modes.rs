//! What a SPIR-V module says about how its kernels must be launched.

use std::iter;

const HEADER_WORDS: usize = 5;
const OP_ENTRY_POINT: u16 = 15;
const OP_EXECUTION_MODE: u16 = 16;
const LOCAL_SIZE: u32 = 17;

/// The group size that the kernel `name` requires, if it names one.
pub(super) fn local_size(spirv: &[u8], name: &str) -> Option<[u32; 3]> {
    let (words, _) = spirv.as_chunks();
    let words = Vec::from_iter(words.iter().copied().map(u32::from_le_bytes));
    let function = instructions(&words, OP_ENTRY_POINT).find_map(|operands| {
        let text = operands
            .get(2..)?
            .iter()
            .flat_map(|word| word.to_le_bytes());
        let is_named = text.take_while(|&byte| byte != 0).eq(name.bytes());
        is_named.then(|| operands[1])
    })?;
    instructions(&words, OP_EXECUTION_MODE).find_map(|operands| match *operands {
        [target, LOCAL_SIZE, x, y, z] if target == function => Some([x, y, z]),
        _ => None,
    })
}

/// The operands of each instruction with that `opcode`.
fn instructions(words: &[u32], opcode: u16) -> impl Iterator<Item = &[u32]> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    let all = iter::from_fn(move || {
        let len = *rest.first()? >> 16;
        rest.split_off(..len as usize)?.split_first()
    });
    all.filter_map(move |(&first, operands)| (first as u16 == opcode).then_some(operands))
}

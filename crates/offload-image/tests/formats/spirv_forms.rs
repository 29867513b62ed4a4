//! What compilers write beyond plain OpenCL, in modules that are put together word by word.

use offload_image::ErrorKind::{Malformed, Unsupported};
use offload_image::{Description, Error, inspect};

use crate::fixture::assert_refused;

/// An opcode, and then its operands.
type Instruction<'a> = &'a [u32];

/// Addresses, Linkage and Kernel.
const CAPABILITIES: [Instruction<'_>; 3] = [&[17, 4], &[17, 5], &[17, 6]];
const EXTENSION: Instruction<'_> = &[10, u32::from_le_bytes(*b"SPV\0")];
const MEMORY_MODEL: Instruction<'_> = &[14, 2, 2];
const RETURN: Instruction<'_> = &[253];

const VOID: u32 = 1;
const INT: u32 = 2;
const BOOL: u32 = 3;
const ONE: u32 = 4;
const TRUE: u32 = 5;
/// Opcodes in the vendors' range that no grammar lists.
const NOVEL: [u32; 3] = [60_000, 60_001, 60_002];

fn read(bound: u32, parts: &[&[Instruction<'_>]]) -> Result<Description, Error> {
    let mut words = vec![0x0723_0203, 0x1_0200, 0, bound, 0];
    for instruction in parts.concat() {
        words.push((instruction.len() as u32) << 16 | instruction[0]);
        words.extend(&instruction[1..]);
    }
    let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    inspect(&bytes).map(|mut images| images.remove(0))
}

/// Reads a module with the kernel `k`, and gives its name. IDs from 10 on are free.
fn kernel(
    extensions: &[Instruction<'_>],
    declarations: &[Instruction<'_>],
    body: &[Instruction<'_>],
) -> Result<String, Error> {
    let (function, signature, label) = (6, 7, 8);
    let head: [Instruction<'_>; 8] = [
        MEMORY_MODEL,
        &[15, 6, function, b'k'.into()],
        &[19, VOID],
        &[21, INT, 32, 0],
        &[20, BOOL],
        &[43, INT, ONE, 1],
        &[41, BOOL, TRUE],
        &[33, signature, VOID],
    ];
    let start: [Instruction<'_>; 2] = [&[54, VOID, function, 0, signature], &[248, label]];
    let parts = [
        &CAPABILITIES,
        extensions,
        &head,
        declarations,
        &start,
        body,
        &[&[56]],
    ];
    read(20, &parts).map(|mut module| module.kernels.remove(0).name)
}

#[test]
fn an_extension_may_add_types_and_instructions() {
    let novel_type: Instruction<'_> = &[NOVEL[0], 10, INT];
    let body = |operand| {
        let add = [128, INT, 13, operand, ONE];
        let body: [Instruction<'_>; 6] = [
            &[NOVEL[1], 10, 11, ONE],
            // A conversion of the new type, as of a cooperative matrix.
            &[109, 10, 14, 11],
            &[NOVEL[2], 11, ONE],
            &[NOVEL[1], INT, 12, 11],
            &add,
            RETURN,
        ];
        kernel(&[EXTENSION], &[novel_type], &body)
    };
    assert_eq!(body(12).unwrap(), "k");
    assert_refused(body(15), Malformed, &["%15", "never defined"]);
    assert_refused(
        kernel(&[], &[novel_type], &[RETURN]),
        Unsupported,
        &["60000"],
    );
    assert_refused(
        kernel(&[EXTENSION], &[], &[&[4000], RETURN]),
        Unsupported,
        &["4000"],
    );
}

#[test]
fn an_extensions_instruction_may_end_a_block() {
    assert_eq!(kernel(&[EXTENSION], &[], &[&[NOVEL[2], ONE]]).unwrap(), "k");
    let unended = kernel(
        &[EXTENSION],
        &[],
        &[&[NOVEL[2], ONE], &[128, INT, 10, ONE, ONE]],
    );
    assert_refused(unended, Malformed, &["cannot stand here"]);
}

#[test]
fn reads_what_llvm_writes_against_the_grammar() {
    let read_pipe_with_no_result: Instruction<'_> = &[5946, ONE, ONE, ONE, ONE];
    let product_of_booleans: Instruction<'_> = &[132, BOOL, 12, TRUE, TRUE];
    let private_global: [Instruction<'_>; 2] = [&[32, 10, 7, INT], &[59, 10, 11, 6]];
    let body = [read_pipe_with_no_result, product_of_booleans, RETURN];
    assert_eq!(kernel(&[EXTENSION], &private_global, &body).unwrap(), "k");
}

#[test]
fn an_empty_library_is_not_taken_for_a_truncated_module() {
    let head: &[Instruction<'_>] = &[&CAPABILITIES[..], &[MEMORY_MODEL]].concat();
    assert_eq!(read(3, &[head]).unwrap().kernels, []);
    assert_eq!(read(20, &[head, &[&[19, VOID]]]).unwrap().kernels, []);
    assert_refused(read(4, &[head]), Malformed, &["truncated"]);
    let unlinkable = [CAPABILITIES[0], CAPABILITIES[2], MEMORY_MODEL];
    assert_refused(read(1, &[&unlinkable]), Malformed, &["no kernel"]);
}

use std::fs;
use std::path::Path;
use std::process::Command;

use offload_image::inspect;

/// Complaints of `spirv-val` about a module's structure, on which Intel's compiler may end the
/// process. The reader leaves many of the others, such as those about exact types, to the driver.
const STRUCTURAL: [&str; 6] = [
    "has not been defined",
    "have not been defined",
    "is defined more than once",
    "End of input reached",
    "expected no more operands",
    "Invalid opcode",
];

/// Rules of the specification that `spirv-val` checks late or never: an alignment is a power of
/// two, the element of an access chain is an integer, and a function has all its type's parameters.
const ALSO_REQUIRED: [&str; 3] = [
    "memory operands are invalid",
    "opcode 70 at",
    "function does not match its type",
];

/// What `spirv-val` says against the module.
fn complaint(folder: &Path, module: &[u8]) -> Option<String> {
    let path = folder.join("module.spv");
    fs::write(&path, module).unwrap();
    let output = Command::new("spirv-val").arg(path).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

/// Adds one to each word in turn, which gives the next opcode, ID or value.
#[test]
#[ignore = "needs spirv-val"]
fn spirv_val_gives_the_same_verdicts_on_altered_modules() {
    let folder = tempfile::tempdir().unwrap();
    let (mut taken, mut refused, mut disputed) = (0, 0, Vec::new());
    for module in [
        &include_bytes!("../fixtures/images/kernels.spv")[..],
        include_bytes!("../fixtures/images/linked.spv"),
    ] {
        assert_eq!(complaint(folder.path(), module), None);
        for (index, word) in module.as_chunks().0.iter().enumerate().skip(5) {
            let mut altered = module.to_vec();
            let word = u32::from_le_bytes(*word).wrapping_add(1);
            altered[4 * index..][..4].copy_from_slice(&word.to_le_bytes());
            match (complaint(folder.path(), &altered), inspect(&altered)) {
                (None, Ok(_)) => taken += 1,
                (None, Err(error))
                    if !ALSO_REQUIRED
                        .iter()
                        .any(|it| error.to_string().contains(it)) =>
                {
                    disputed.push(format!("word {index}: only we say: {error}"));
                }
                (Some(why), Ok(_)) if STRUCTURAL.iter().any(|it| why.contains(it)) => {
                    disputed.push(format!("word {index}: only spirv-val says: {why}"));
                }
                (Some(_), Err(_)) => refused += 1,
                _ => {}
            }
        }
    }
    assert!(disputed.is_empty(), "{disputed:#?}");
    assert!(
        taken > 100 && refused > 100,
        "{taken} taken, {refused} refused"
    );
}

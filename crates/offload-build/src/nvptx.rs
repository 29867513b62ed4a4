//! Changes to optimised IR that make NVIDIA's code faster.

/// The most that one instruction moves.
const VECTOR_BYTES: usize = 16;
/// A longer copy is left to LLVM, which makes a loop of it.
const MAX_COPY_BYTES: usize = 128;

pub(crate) fn tune(ir: &str) -> String {
    let mut tuned = String::with_capacity(ir.len());
    for (number, line) in ir.lines().enumerate() {
        // libclc puts its tables in constant memory, which serves a warp one address at a time.
        let (code, string) = line.split_at(line.find(" c\"").unwrap_or(line.len()));
        let line = code.replace("addrspace(4)", "addrspace(1)") + string;
        tuned += &in_vectors(&line, number).unwrap_or(line);
        tuned.push('\n');
    }
    tuned
}

/// A copy of an aligned struct as vector moves. LLVM would move 8 bytes at a time.
fn in_vectors(line: &str, number: usize) -> Option<String> {
    let (_, call) = line.split_once(" call void @llvm.memcpy.")?;
    let (operands, metadata) = call.split_once('(')?.1.split_once(", i1 false)")?;
    let [to, from, bytes] = operands.split(", ").collect::<Vec<_>>().try_into().ok()?;
    let bytes: usize = bytes.split_once(' ')?.1.parse().ok()?;
    let (to, from) = (aligned_pointer(to)?, aligned_pointer(from)?);
    if !bytes.is_multiple_of(VECTOR_BYTES) || bytes > MAX_COPY_BYTES {
        return None;
    }
    let place = metadata.split(", ").find(|part| part.starts_with("!dbg "));
    let place = place.map(|place| format!(", {place}")).unwrap_or_default();
    let (ty, value) = (
        format!("<{} x i32>", bytes / 4),
        format!("%offload.copy.{number}"),
    );
    Some(format!(
        "  {value} = load {ty}, {from}, align {VECTOR_BYTES}{place}\n  \
         store {ty} {value}, {to}, align {VECTOR_BYTES}{place}"
    ))
}

/// The type and name of an operand such as `ptr nonnull align 16 %5`, if a vector can go there.
fn aligned_pointer(operand: &str) -> Option<String> {
    let words: Vec<_> = operand.split(' ').collect();
    let alignment = words.windows(2).find(|pair| pair[0] == "align")?[1];
    let space = words.get(1).filter(|word| word.starts_with("addrspace("));
    let name = words.last().filter(|name| name.starts_with('%'))?;
    (alignment.parse::<usize>().ok()? >= VECTOR_BYTES)
        .then(|| format!("ptr {} {name}", space.unwrap_or(&"")))
}

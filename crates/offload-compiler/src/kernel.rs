//! The steps from rustc's module to a kernel that is checked, and is the same for every GPU.

use crate::cfg::Cfg;
use crate::flatten::{MATH, SIMPLIFY};
use crate::llvm::{self, EXTERNAL, FUNCTION, GLOBAL_SPACE, Opcode, Owner, Value};
use crate::target::Target;
use crate::{Result, barriers, flatten, memory, panics, uniformity, unsupported};

/// Starts the symbol of each entry point that `#[kernel]` writes. Its key follows, and then `@` and its place.
const ENTRY: &str = "__offload_kernel_";
/// What the kernel's function is called until its target is known.
pub(crate) const KERNEL: &str = "__offload_main";
const LOG: &str = "__offload_log";

/// All the kernels of one build.
#[derive(Debug)]
pub struct Program {
    bitcode: Vec<u8>,
    /// Its kernels.
    pub entries: Vec<EntryPoint>,
}

/// What `#[kernel]` says about a kernel.
#[derive(Debug)]
pub struct EntryPoint {
    /// Its name, a hyphen, and a hash of its source.
    pub key: String,
    /// Its file and line.
    place: String,
}

/// One kernel, ready for [`Target::compile`].
#[derive(Debug)]
pub struct Kernel {
    pub(crate) name: String,
    pub(crate) items: u64,
    pub(crate) bitcode: Vec<u8>,
    /// What the host needs to know about it, in the form that `offload/src/kernel/notes.rs` reads.
    pub notes: String,
}

impl Kernel {
    /// Its name in its images.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All that its images depend on.
    pub fn code(&self) -> &[u8] {
        &self.bitcode
    }
}

/// What the device library's `run` says about its kernel.
struct Signature {
    items: u64,
    buffers: u32,
    written: u64,
    words: u64,
    fingerprint: u64,
}

impl Program {
    /// Reads rustc's unoptimised bitcode of a whole program.
    ///
    /// # Errors
    ///
    /// If LLVM cannot.
    pub fn new(bitcode: &[u8]) -> Result<Self> {
        let owner = Target::Ptx.open(bitcode)?;
        flatten::prepare(&owner, |name| name.starts_with(ENTRY))?;
        let names = owner.functions().into_iter().map(Value::name);
        let entries = names.filter_map(|name| {
            let (key, place) = name.strip_prefix(ENTRY)?.split_once('@')?;
            let (key, place) = (key.into(), place.into());
            Some(EntryPoint { key, place })
        });
        Ok(Self {
            bitcode: owner.bitcode(),
            entries: entries.collect(),
        })
    }

    /// Cuts out one kernel, and checks it.
    ///
    /// # Errors
    ///
    /// If a GPU cannot run it. The message has the calls that lead to the cause.
    pub fn kernel(&self, EntryPoint { key, place }: &EntryPoint) -> Result<Kernel> {
        let name = key.split('-').next().unwrap_or(key);
        llvm::blame(format!("kernel `{name}` cannot be compiled"));
        self.lower(name, &format!("{ENTRY}{key}@{place}"), place)
            .map_err(|problem| format!("kernel `{name}` {problem}"))
    }

    fn lower(&self, name: &str, entry: &str, place: &str) -> Result<Kernel> {
        if !name.is_ascii() {
            return Err("has a name that is not ASCII, which NVIDIA's compiler refuses".into());
        }
        let owner = Target::Ptx.open(&[])?;
        owner.link_only(&self.bitcode, entry)?;
        let locals = memory::local_bytes(&owner);
        let is_math = |function: Value| function.name().starts_with(MATH);
        flatten::inline(&owner, entry, |function| {
            is_math(function) || panics::is_catch(function)
        })?;
        let sites = panics::turn_into_returns(&owner)?;
        let signature = Signature::take(&owner)?;
        let variables = locals.saturating_add(memory::take_per_item_bytes(&owner));
        let prints = !owner.calls_of(LOG).is_empty();
        let read_only = signature.wrap(&owner, entry, prints)?;
        for _ in 0..2 {
            flatten::inline(&owner, KERNEL, is_math)?;
            flatten::free_locals(&owner);
            owner.run(SIMPLIFY)?;
        }

        let function = owner.function(KERNEL).ok_or("has vanished")?;
        for call in owner
            .calls_of(LOG)
            .into_iter()
            .filter(|call| call.block().parent() == function)
        {
            let log = function.parameter(signature.buffers + 1);
            call.replace_with(
                owner
                    .before(call)
                    .cast(Opcode::ADDRSPACE_CAST, log, call.ty(), c""),
            );
        }
        let cfg = Cfg::new(function);
        unsupported::check(&owner, function)?;
        uniformity::check(&owner, &cfg)?;
        uniformity::keep_locals_apart(&owner, function);
        barriers::remove_needless(&owner, &cfg, &read_only);
        memory::place_shared(&owner, &cfg)?;
        owner
            .calls_of(uniformity::MARK)
            .into_iter()
            .for_each(Value::erase);
        owner.module.strip_debug_info();

        let reachable = reachable_sites(&owner.bitcode())?;
        owner.answer("__offload_can_panic", (!reachable.is_empty()).into());
        // Numbering only these makes a kernel's code independent of the lines that it is on.
        let fingerprint = signature.fingerprint;
        let mut notes = format!("{fingerprint} {prints} {variables} {place}\n");
        notes.extend(
            reachable
                .iter()
                .map(|site| format!("{}\n", sites[*site as usize - 1])),
        );
        for call in owner.calls_of(panics::SITE) {
            let position = reachable
                .iter()
                .position(|site| call.operand(0).as_int() == Some(*site));
            call.replace_with(
                call.ty()
                    .constant(position.map_or(0, |index| index as u64 + 1), false),
            );
        }
        owner.run("function(simplifycfg),globaldce,strip-dead-prototypes")?;
        // Stripping leaves only external names, and SPIR-V knows the math functions by theirs.
        let math = owner.functions().into_iter().filter(|it| is_math(*it));
        math.for_each(|function| function.set_linkage(EXTERNAL));
        owner.run("strip")?;
        Ok(Kernel {
            name: name.into(),
            items: signature.items,
            bitcode: owner.bitcode(),
            notes,
        })
    }
}

/// The panic sites that optimisation does not prove unreachable. With none, barriers need no checks.
fn reachable_sites(bitcode: &[u8]) -> Result<Vec<u64>> {
    let probe = Target::Ptx.open(bitcode)?;
    let all = probe
        .calls_of(panics::SITE)
        .into_iter()
        .map(|call| call.operand(0).as_int());
    let all = all
        .collect::<Option<Vec<_>>>()
        .ok_or("has panics that LLVM has merged")?;
    // One function for each site, so that no two calls can be merged.
    for (call, site) in probe.calls_of(panics::SITE).into_iter().zip(&all) {
        let mark = probe.declare(&format!("site{site}"), call.ty().returned_from(&[]));
        probe.add_attributes(mark, FUNCTION, &["memory", "nounwind", "willreturn"]);
        call.replace_with(probe.before(call).call(mark, &[]));
    }
    probe.answer("__offload_can_panic", 0);
    Target::forget_math(&probe);
    probe.run("default<O3>")?;
    let mut reachable = Vec::from_iter(
        all.into_iter()
            .filter(|site| !probe.calls_of(&format!("site{site}")).is_empty()),
    );
    reachable.sort_unstable();
    reachable.dedup();
    Ok(reachable)
}

impl Signature {
    fn take(owner: &Owner) -> Result<Self> {
        let call = owner
            .calls_of("__offload_signature")
            .pop()
            .ok_or("has no signature")?;
        let numbers = call
            .arguments()
            .into_iter()
            .map(Value::as_int)
            .collect::<Option<Vec<_>>>();
        call.erase();
        match numbers.as_deref() {
            Some(&[items, buffers, written, words, fingerprint]) => Ok(Self {
                items,
                buffers: buffers as u32,
                written,
                words,
                fingerprint,
            }),
            _ => Err("has a signature that is not constant".into()),
        }
    }

    /// Makes the function that a GPU launches. It calls `entry` as the CPU does, with a pointer to each
    /// argument. Returns the parameters that are only read.
    fn wrap(&self, owner: &Owner, entry: &str, prints: bool) -> Result<Vec<Value>> {
        let (context, builder) = (owner.context, owner.builder);
        let (pointer, word) = (context.pointer(0), context.int(64));
        let mut types =
            vec![context.pointer(GLOBAL_SPACE); self.buffers as usize + 1 + usize::from(prints)];
        types.push(word.array(self.words));
        let kernel = owner.declare(KERNEL, context.void().returned_from(&types));
        owner.add_attributes(kernel, FUNCTION, &["nounwind", "convergent"]);
        builder.go_to_end(context.append_block(kernel, c""));
        builder.set_location(None);

        let table = builder.alloca(pointer.array(types.len() as u64), c"");
        for index in 0..=self.buffers + 1 {
            let value = match index <= self.buffers {
                true => builder.cast(
                    Opcode::ADDRSPACE_CAST,
                    kernel.parameter(index),
                    pointer,
                    c"",
                ),
                false => kernel.parameter(kernel.parameter_count() - 1),
            };
            let slot = builder.alloca(value.ty(), c"");
            builder.store(value, slot);
            builder.store(
                slot,
                builder.gep(
                    pointer,
                    table,
                    &mut word.constant(index.into(), false),
                    1,
                    c"",
                ),
            );
        }
        let entry = owner.function(entry).ok_or("has no entry point")?;
        builder.call(entry, &[table]);
        builder.ret(None);
        entry.internalize();

        let read_only = (0..self.buffers).filter(|index| self.written & (1 << index) == 0);
        // That lets a GPU read them through its faster cache. Parameters count from 1 here.
        read_only
            .clone()
            .for_each(|index| owner.add_attributes(kernel, index + 1, &["noalias", "readonly"]));
        Ok(read_only.map(|index| kernel.parameter(index)).collect())
    }
}

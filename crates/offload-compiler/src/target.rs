//! Makes a kernel's image for one kind of GPU.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::cfg::Cfg;
use crate::flatten::{self, MATH};
use crate::kernel::{KERNEL, Kernel};
use crate::llvm::{self, EXTERNAL, FUNCTION, GLOBAL_SPACE, Opcode, Owner, Value};
use crate::memory::{self, Object};
use crate::{Result, spirv};

/// A kind of image.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Target<'a> {
    /// PTX 7.0 for `sm_60`.
    Ptx,
    /// SPIR-V 1.2, with Intel's subgroups.
    Spirv,
    /// A code object for this AMD GPU.
    Amdgpu(&'a str),
}

impl<'a> Target<'a> {
    /// Its triple and its processor, as a bundle names them.
    pub fn label(self) -> (&'static str, &'a str) {
        match self {
            Self::Ptx => ("nvptx64-nvidia-cuda", "sm_60"),
            Self::Spirv => ("spirv64v1.2", ""),
            Self::Amdgpu(gpu) => ("amdgcn-amd-amdhsa", gpu),
        }
    }

    /// Whatever LLVM has no back end for is optimised as for NVIDIA's GPUs, so that it still knows
    /// that branches can diverge.
    pub(crate) fn open(self, bitcode: &[u8]) -> Result<Owner> {
        let (machine, features) = if let Self::Amdgpu(_) = self {
            (self, "")
        } else {
            (Self::Ptx, "+ptx70")
        };
        Owner::new(bitcode, machine.label().0, machine.label().1, features)
    }

    fn subgroup_size(self) -> u64 {
        match self {
            Self::Spirv => spirv::SUBGROUP_SIZE.into(),
            Self::Amdgpu(gpu) if gpu.starts_with("gfx9") || gpu.starts_with("gfx8") => 64,
            _ => 32,
        }
    }

    /// Compiles `kernel`. An AMD image is linked by `rust_lld`, in a file that starts with `scratch`.
    ///
    /// # Errors
    ///
    /// If the target lacks something that the kernel uses, or if the linker fails.
    pub fn compile(self, kernel: &Kernel, rust_lld: &Path, scratch: &Path) -> Result<Vec<u8>> {
        let (name, (triple, processor)) = (&kernel.name, self.label());
        let start = format!("kernel `{name}` cannot be compiled for {triple} {processor}");
        llvm::blame(start.clone());
        (self.image(kernel, rust_lld, scratch)).map_err(|problem| format!("{start}: {problem}"))
    }

    fn image(self, kernel: &Kernel, rust_lld: &Path, scratch: &Path) -> Result<Vec<u8>> {
        self.check_processor()?;
        let owner = self.open(&kernel.bitcode)?;
        let function = owner.function(KERNEL).ok_or("it has vanished")?;
        owner.answer("__offload_subgroup_size", self.subgroup_size());
        move_constants(&owner);
        match self {
            Self::Spirv => {
                Self::forget_math(&owner);
                owner.run("default<O3>")?;
                spirv::prepare(&owner)?;
                spirv::write(&owner, function, kernel)
            }
            Self::Ptx => {
                const PTX_KERNEL: u32 = 71;
                function.set_convention(PTX_KERNEL);
                require_ptx_group_size(&owner, function, kernel.items);
                optimise(
                    &owner,
                    function,
                    &kernel.name,
                    include_str!("ptx.ll"),
                    "device",
                )?;
                scale_narrow_indices(&owner, function);
                owner.emit(false)
            }
            Self::Amdgpu(gpu) => {
                const AMDGPU_KERNEL: u32 = 91;
                function.set_convention(AMDGPU_KERNEL);
                owner.set_attribute(
                    function,
                    "amdgpu-flat-work-group-size",
                    &format!("{0},{0}", kernel.items),
                );
                owner.set_attribute(function, "uniform-work-group-size", "true");
                // Generic targets came with version 6, which older runtimes reject.
                let version = owner
                    .context
                    .int(32)
                    .constant(if gpu.ends_with("-generic") { 600 } else { 500 }, false);
                let key = "amdhsa_code_object_version";
                owner
                    .module
                    .add_flag(0, key.as_ptr(), key.len(), version.as_metadata());
                move_locals(&owner);
                optimise(
                    &owner,
                    function,
                    &kernel.name,
                    include_str!("amdgpu.ll"),
                    "agent",
                )?;
                keep_loops_apart(&owner, function)?;
                link(
                    &owner.emit(true)?,
                    rust_lld,
                    &scratch.with_extension(format!("{gpu}.o")),
                )
            }
        }
    }

    /// LLVM ends the process on a kernel for an AMD GPU that it does not know, but not on an empty module.
    fn check_processor(self) -> Result<()> {
        let Self::Amdgpu(gpu) = self else {
            return Ok(());
        };
        if !["gfx8", "gfx9", "gfx1"]
            .iter()
            .any(|start| gpu.starts_with(start))
        {
            return Err("name a GPU from gfx8 on, such as gfx942".into());
        }
        let text = self.open(b"")?.emit(false)?;
        match String::from_utf8_lossy(&text).contains(&format!("--{gpu}\"")) {
            true => Ok(()),
            false => Err("rustc's LLVM does not know that GPU".into()),
        }
    }

    /// Leaves the math functions as pure declarations.
    pub(crate) fn forget_math(owner: &Owner) {
        for function in owner
            .functions()
            .into_iter()
            .filter(|function| function.name().starts_with(MATH))
        {
            let declaration = flatten::forget_body(owner, function);
            owner.add_attributes(declaration, FUNCTION, &["memory", "nounwind", "willreturn"]);
        }
    }
}

/// Links the hardware's intrinsics from `library`, and inlines them. `scope` is the whole device.
fn optimise(owner: &Owner, kernel: Value, name: &str, library: &str, scope: &str) -> Result<()> {
    let scope = owner.context.sync_scope(scope.as_ptr(), scope.len());
    let instructions = owner.functions().into_iter().flat_map(Value::instructions);
    instructions
        .filter(|instruction| instruction.is_atomic())
        .for_each(|atomic| atomic.set_sync_scope(scope));
    owner.link(&[library, include_str!("portable.ll")].concat())?;
    for function in owner
        .functions()
        .into_iter()
        .filter(|function| *function != kernel && !function.is_declaration())
    {
        function.internalize();
        owner.add_attributes(function, FUNCTION, &["alwaysinline"]);
    }
    owner.run("default<O3>")?;
    // Only now, because LLVM takes a function with the name of one of the C library's for that one.
    (owner
        .globals()
        .into_iter()
        .chain(owner.functions())
        .filter(|other| other.name() == name))
    .for_each(|other| other.set_name(""));
    kernel.set_name(name);
    kernel.set_linkage(EXTERNAL);
    Ok(())
}

/// The back end sees one block at a time. Where an index is scaled in the block that widens it from 32
/// bits, it uses `mul.wide`, and then the whole address is one of the GPU's instructions.
fn scale_narrow_indices(owner: &Owner, kernel: Value) {
    let (context, mut addresses) = (owner.context, kernel.instructions());
    addresses.retain(|address| address.opcode() == Opcode::GEP && address.operand_count() == 2);
    for address in addresses {
        let (start, index) = (address.operand(0), address.operand(1));
        if index.operation() == Some(Opcode::ZEXT)
            && index.ty() == context.int(64)
            && index.block() != address.block()
            && memory::objects(start)
                .iter()
                .all(|object| matches!(object, Object::Buffer(_)))
            && let Some(next) = index.next()
        {
            let size = owner.module.data_layout().size_of(address.gep_type());
            let size = index.ty().constant(size, false);
            let mut offset = owner.before(next).multiply(index, size, c"");
            let scaled = (owner.before(address)).gep(context.int(8), start, &mut offset, 1, c"");
            address.replace_with(scaled);
        }
    }
}

fn require_ptx_group_size(owner: &Owner, kernel: Value, items: u64) {
    if llvm::major_version() > 20 {
        return owner.set_attribute(kernel, "nvvm.reqntid", &items.to_string());
    }
    let (context, key) = (owner.context, "reqntidx");
    let size = context.int(32).constant(items, false);
    let note = [
        kernel.as_metadata(),
        context.metadata_string(key.as_ptr(), key.len()),
        size.as_metadata(),
    ];
    let note = context.metadata_value(context.metadata_node(note.as_ptr(), note.len()));
    owner.module.add_named_metadata(c"nvvm.annotations", note);
}

/// The host has one address space. On a GPU a table is in global memory, behind a generic pointer.
fn move_constants(owner: &Owner) {
    for old in owner
        .globals()
        .into_iter()
        .filter(|global| global.ty().address_space() == 0)
    {
        let new = owner
            .module
            .add_global(old.value_type(), c"table", GLOBAL_SPACE);
        old.replace_uses(new.constant_space_cast(old.ty()));
        old.initializer()
            .into_iter()
            .for_each(|value| new.set_initializer(value));
        new.set_read_only(true);
        new.set_alignment(old.alignment());
        new.internalize();
        old.delete_global();
    }
}

/// On AMD's GPUs local variables have an address space too, which the builder now gives them.
fn move_locals(owner: &Owner) {
    let instructions = owner.functions().into_iter().flat_map(Value::instructions);
    for old in instructions.filter(|instruction| instruction.opcode() == Opcode::ALLOCA) {
        let new = owner.before(old).alloca(old.allocated_type(), c"");
        new.set_alignment(old.alignment());
        old.replace_with(
            owner
                .builder
                .cast(Opcode::ADDRSPACE_CAST, new, old.ty(), c""),
        );
    }
}

/// AMD's back end forgets which lanes have left a loop whose header is also an inner loop's. So each
/// loop gets one header and one back edge, in blocks that the back end cannot drop as empty.
fn keep_loops_apart(owner: &Owner, kernel: Value) -> Result<()> {
    owner.run("function(lower-switch,loop-simplify)")?;
    let nothing = owner.declare("llvm.sideeffect", owner.context.void().returned_from(&[]));
    let cfg = Cfg::new(kernel);
    for (number, block) in cfg.blocks.iter().enumerate() {
        let is_header = cfg.predecessors[number].iter().any(|from| *from >= number);
        if matches!(cfg.successors[number][..], [to] if is_header || to <= number) {
            owner.before(block.terminator()).call(nothing, &[]);
        }
    }
    Ok(())
}

fn link(object: &[u8], rust_lld: &Path, path: &Path) -> Result<Vec<u8>> {
    fs::write(path, object).map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    let options = [
        "-flavor",
        "gnu",
        "-shared",
        "--no-undefined",
        "--threads=1",
        "-o",
        "-",
    ];
    let output = Command::new(rust_lld).args(options).arg(path).output();
    _ = fs::remove_file(path);
    let output = output.map_err(|cause| format!("cannot run {}: {cause}", rust_lld.display()))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::env;

    use super::*;

    #[test]
    fn a_fatal_error_of_llvm_fails_the_build_and_names_the_kernel() {
        const SYSROOT: &str = "TEST_SYSROOT";
        if let Some(sysroot) = env::var_os(SYSROOT) {
            llvm::load(sysroot.as_ref()).unwrap();
            // PTX has no variable that points to itself.
            let code = "@own = constant ptr @own
                        define void @__offload_main(ptr %to) { store ptr @own, ptr %to ret void }";
            let kernel = Kernel {
                name: "circular".into(),
                items: 1,
                bitcode: code.into(),
                notes: String::new(),
            };
            _ = Target::Ptx.compile(&kernel, "".as_ref(), "".as_ref());
            return;
        }
        let sysroot = Command::new("rustc").arg("--print=sysroot").output();
        let sysroot = String::from_utf8(sysroot.unwrap().stdout).unwrap();
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("fatal_error");
        let output = child.env(SYSROOT, sysroot.trim_end()).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(message.contains("kernel `circular` cannot be compiled for nvptx64"));
    }
}

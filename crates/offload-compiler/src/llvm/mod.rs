//! rustc's own LLVM, opened at run time: an owner for a module, and ways to walk one.

mod ffi;

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, Once, PoisonError};
use std::{fs, iter, ptr, slice};

pub use ffi::{
    Block, Builder, Context, DataLayout, Metadata, Module, Opcode, Type, TypeKind, Value, ValueKind,
};

use crate::Result;

/// The index of a function's own attributes.
pub const FUNCTION: u32 = u32::MAX;
pub const EXTERNAL: u32 = 0;
pub const INTERNAL: u32 = 8;
/// Address spaces, which NVIDIA's and AMD's back ends number alike.
pub const GLOBAL_SPACE: u32 = 1;
pub const SHARED_SPACE: u32 = 3;

/// Opens the LLVM library in the `sysroot` of a Rust toolchain. Call it first.
///
/// # Errors
///
/// If the toolchain has none with the back ends for GPUs.
pub fn load(sysroot: &Path) -> Result<()> {
    let folder = sysroot.join("lib");
    let advice = "Rust kernels need rustup's toolchain for Linux or macOS, or a prebuilt bundle";
    let files = fs::read_dir(&folder).into_iter().flatten().flatten();
    // The smaller file of that name is a script for the linker.
    let library = (files
        .filter(|file| file.file_name().as_encoded_bytes().starts_with(b"libLLVM")))
    .max_by_key(|file| file.metadata().map_or(0, |metadata| metadata.len()))
    .ok_or_else(|| format!("there is no LLVM library in {}: {advice}", folder.display()))?;
    // SAFETY: rustc runs this very library.
    unsafe { ffi::open(&library.path()) }
        .map_err(|cause| format!("rustc's LLVM is unusable ({cause}): {advice}"))?;
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let nvptx = [
            ffi::nvptx_info,
            ffi::nvptx,
            ffi::nvptx_mc,
            ffi::nvptx_printer,
        ];
        let amdgpu = [
            ffi::amdgpu_info,
            ffi::amdgpu,
            ffi::amdgpu_mc,
            ffi::amdgpu_printer,
        ];
        nvptx.into_iter().chain(amdgpu).for_each(|start| start());
        // LLVM 22 drops the masks of a product of 24-bit numbers that it adds to a 64-bit one.
        let options = [c"offload", c"-amdgpu-codegenprepare-mul24=false"].map(CStr::as_ptr);
        ffi::parse_options(options.len() as i32, options.as_ptr(), c"");
        ffi::on_fatal_error(fail_the_build);
    });
    Ok(())
}

thread_local! {
    static BLAMED: Cell<String> = const { Cell::new(String::new()) };
}

/// Sets how the message starts if LLVM gives up on this thread's work.
pub fn blame(start: String) {
    BLAMED.set(start);
}

/// LLVM aborts if this returns, so the build script ends here, as it does when `main` returns an error.
extern "C" fn fail_the_build(reason: *const c_char) {
    let (blamed, reason) = (BLAMED.take(), text_at(reason));
    _ = writeln!(io::stderr(), "Error: {blamed}: LLVM gave up: {reason}");
    // SAFETY: it takes any status. `exit` would destroy LLVM's globals under the other threads.
    unsafe { _exit(1) }
}

unsafe extern "C" {
    fn _exit(status: i32) -> !;
}

pub fn major_version() -> u32 {
    let mut major = 0;
    ffi::version(&mut major, &mut 0, &mut 0);
    major
}

/// A module, with a context and a target of its own. So threads can each work on one.
pub struct Owner {
    pub module: Module,
    pub context: Context,
    pub builder: Builder,
    machine: ffi::Machine,
    triple: CString,
    /// The errors that LLVM has reported through its handler.
    errors: Box<Mutex<String>>,
}

impl Owner {
    /// Reads `bitcode`, and makes it a module for that processor.
    pub fn new(bitcode: &[u8], triple: &str, processor: &str, features: &str) -> Result<Self> {
        extern "C" fn note(diagnostic: ffi::Failure, errors: *const c_void) {
            // SAFETY: the owner has the box for as long as it has the context.
            let errors = unsafe { &*errors.cast::<Mutex<String>>() };
            if diagnostic.severity() == 0 {
                *errors.lock().unwrap_or_else(PoisonError::into_inner) +=
                    &take_message(diagnostic.description());
            }
        }
        let (triple, mut target, mut error) = (c_string(triple), None, ptr::null());
        ffi::find_target(&triple, &mut target, &mut error);
        let target = target.ok_or_else(|| take_message(error))?;
        let (context, errors) = (ffi::create_context(), Box::<Mutex<String>>::default());
        context.set_handler(Some(note), ptr::from_ref(&*errors).cast());
        let module = parse(context, bitcode).inspect_err(|_| context.dispose())?;
        context.discard_names(true);
        // Aggressive optimisation, position-independent code, and the default code model.
        let machine = target.machine(&triple, &c_string(processor), &c_string(features), 3, 2, 0);
        let owner = Self {
            module,
            context,
            builder: context.builder(),
            machine,
            triple,
            errors,
        };
        owner.retarget(module);
        Ok(owner)
    }

    fn retarget(&self, module: Module) {
        let layout = self.machine.data_layout();
        module.set_data_layout(layout);
        module.set_triple(&self.triple);
        layout.dispose();
    }

    /// Adds the definitions in `source`, which is LLVM's assembly language.
    pub fn link(&self, source: &str) -> Result<()> {
        self.context.discard_names(false);
        let library = parse(self.context, source.as_bytes())?;
        self.retarget(library);
        self.module.link(library);
        self.check()
    }

    /// Adds the function `root` of `bitcode` and what it uses, and reads no other function's body.
    pub fn link_only(&self, bitcode: &[u8], root: &str) -> Result<()> {
        let (buffer, mut library) = (
            ffi::copy_to_buffer(bitcode.as_ptr(), bitcode.len(), c""),
            None,
        );
        self.context.parse_lazily(buffer, &mut library);
        let library = library.ok_or("LLVM cannot read a module")?;
        iter::successors(library.first_function(), |function| {
            function.next_function()
        })
        .filter(|function| function.name() != root)
        .for_each(Value::internalize);
        self.module.link(library);
        self.check()
    }

    /// Runs a pipeline. Any handle to a function's insides is void afterwards.
    pub fn run(&self, passes: &str) -> Result<()> {
        self.verify()?;
        let options = ffi::create_options();
        options.vectorize_loops(false);
        options.interleave_loops(false);
        options.vectorize_slp(false);
        let failure = self
            .module
            .run_passes(&c_string(passes), self.machine, options);
        options.dispose();
        if let Some(message) = failure.map(ffi::Failure::into_message) {
            let text = text_at(message);
            ffi::dispose_error_message(message);
            return Err(format!("LLVM cannot run `{passes}`: {text}"));
        }
        self.check()
    }

    /// Gives assembly text, or an object file.
    pub fn emit(&self, is_object: bool) -> Result<Vec<u8>> {
        self.verify()?;
        let (mut error, mut output) = (ptr::null(), None);
        if self
            .machine
            .emit(self.module, is_object, &mut error, &mut output)
        {
            return Err(take_message(error));
        }
        let bytes = output.map(take_bytes).unwrap_or_default();
        self.check().map(|()| bytes)
    }

    pub fn bitcode(&self) -> Vec<u8> {
        take_bytes(self.module.bitcode())
    }

    /// LLVM ends the process on a broken module, so nothing is run on one.
    fn verify(&self) -> Result<()> {
        const RETURN_STATUS: u32 = 2;
        let mut error = ptr::null();
        let is_broken = self.module.verify(RETURN_STATUS, &mut error);
        let message = take_message(error);
        if is_broken {
            Err(format!("offload has made a broken module: {message}"))
        } else {
            Ok(())
        }
    }

    fn check(&self) -> Result<()> {
        let errors = self.errors.lock().unwrap_or_else(PoisonError::into_inner);
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors.clone())
        }
    }

    pub fn functions(&self) -> Vec<Value> {
        iter::successors(self.module.first_function(), |function| {
            function.next_function()
        })
        .collect()
    }

    pub fn globals(&self) -> Vec<Value> {
        iter::successors(self.module.first_global(), |global| global.next_global()).collect()
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        self.module.named_function(&c_string(name))
    }

    /// The function `name`, which is declared with the type `ty` if there is none.
    pub fn declare(&self, name: &str, ty: Type) -> Value {
        self.function(name)
            .unwrap_or_else(|| self.module.add_function(&c_string(name), ty))
    }

    /// Every call of the function `name`.
    pub fn calls_of(&self, name: &str) -> Vec<Value> {
        self.function(name).map(Value::users).unwrap_or_default()
    }

    /// Answers every call of the function `name` with a constant.
    pub fn answer(&self, name: &str, value: u64) {
        for call in self.calls_of(name) {
            call.replace_with(call.ty().constant(value, false));
        }
    }

    /// Gives `function` attributes that have no value, or whose value is zero.
    pub fn add_attributes(&self, function: Value, index: u32, names: &[&str]) {
        for name in names {
            function.add_attribute(index, self.context.enum_attribute(attribute_kind(name), 0));
        }
    }

    pub fn set_attribute(&self, function: Value, key: &str, value: &str) {
        let attribute = (self.context).string_attribute(
            key.as_ptr(),
            key.len() as u32,
            value.as_ptr(),
            value.len() as u32,
        );
        function.add_attribute(FUNCTION, attribute);
    }

    /// Has the builder put instructions before `instruction`, at its place in the source.
    pub fn before(&self, instruction: Value) -> Builder {
        self.builder.go_before(instruction);
        self.builder.set_location(instruction.location());
        self.builder
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.builder.dispose();
        // A context owns its modules.
        self.context.dispose();
        self.machine.dispose();
    }
}

pub fn attribute_kind(name: &str) -> u32 {
    ffi::attribute_kind(name.as_ptr(), name.len())
}

impl Builder {
    pub fn call(self, function: Value, arguments: &[Value]) -> Value {
        self.raw_call(
            function.value_type(),
            function,
            arguments.as_ptr(),
            arguments.len() as u32,
            c"",
        )
    }
}

impl Type {
    /// The type of a function that returns this.
    pub fn returned_from(self, parameters: &[Self]) -> Self {
        self.function(parameters.as_ptr(), parameters.len() as u32, false)
    }
}

impl Metadata {
    /// The path of a scope's source file.
    pub fn path(self) -> String {
        let [folder, name] = [Self::folder_name, Self::file_name].map(|part| {
            let mut len = 0;
            let start = self.file().map_or(ptr::null(), |file| part(file, &mut len));
            String::from_utf8_lossy(&bytes_at(start, len as usize)).into_owned()
        });
        Path::new(&folder).join(name).display().to_string()
    }
}

impl Block {
    pub fn instructions(self) -> Vec<Value> {
        iter::successors(self.first(), |instruction| instruction.next()).collect()
    }

    pub fn successors(self) -> impl Iterator<Item = Self> {
        let end = self.terminator();
        (0..end.successor_count()).map(move |index| end.successor(index))
    }
}

impl Value {
    pub fn name(self) -> String {
        let mut len = 0;
        String::from_utf8_lossy(&bytes_at(self.raw_name(&mut len), len)).into()
    }

    /// A function's path in Rust, or its symbol if it is not Rust's.
    pub fn demangled_name(self) -> String {
        format!("{:#}", rustc_demangle::demangle(&self.name()))
    }

    pub fn set_name(self, name: &str) {
        self.raw_set_name(name.as_ptr(), name.len());
    }

    pub fn text(self) -> String {
        take_message(self.raw_print())
    }

    pub fn users(self) -> Vec<Self> {
        iter::successors(self.first_use(), |used| used.next())
            .map(ffi::Use::user)
            .collect()
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..self.operand_count()).map(move |index| self.operand(index))
    }

    pub fn arguments(self) -> Vec<Self> {
        self.operands()
            .take(self.argument_count() as usize)
            .collect()
    }

    pub fn blocks(self) -> Vec<Block> {
        iter::successors(self.first_block(), |block| block.next()).collect()
    }

    pub fn instructions(self) -> Vec<Self> {
        self.blocks()
            .into_iter()
            .flat_map(Block::instructions)
            .collect()
    }

    /// The opcode of an instruction or a constant expression.
    pub fn operation(self) -> Option<Opcode> {
        match self.kind() {
            ValueKind::INSTRUCTION => Some(self.opcode()),
            ValueKind::CONSTANT_EXPR => Some(self.constant_opcode()),
            _ => None,
        }
    }

    /// The function that this calls directly, if it is such a call.
    pub fn called(self) -> Option<Self> {
        let callee = (self.operation() == Some(Opcode::CALL)).then(|| self.callee())?;
        (callee.kind() == ValueKind::FUNCTION).then_some(callee)
    }

    /// The name of that function, or nothing.
    pub fn called_name(self) -> String {
        self.called().map(Self::name).unwrap_or_default()
    }

    /// The value of an integer constant of up to 64 bits.
    pub fn as_int(self) -> Option<u64> {
        let is_small = self.kind() == ValueKind::INT
            && self.ty().kind() == TypeKind::INTEGER
            && self.ty().bits() <= 64;
        is_small.then(|| self.zero_extended())
    }

    /// The bytes of a constant array of them.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        let mut len = 0;
        (self.kind() == ValueKind::DATA_ARRAY && self.is_string())
            .then(|| bytes_at(self.raw_string(&mut len), len))
    }

    /// The path of `extractvalue` or `insertvalue` into its aggregate.
    pub fn indices(self) -> Vec<u32> {
        // SAFETY: such an instruction has at least one index, and that many.
        unsafe { slice::from_raw_parts(self.raw_indices(), self.index_count() as usize) }.to_vec()
    }

    /// The operands of a metadata node.
    pub fn node(self) -> Vec<Option<Self>> {
        let mut operands = vec![None; self.node_len() as usize];
        self.node_operands(&mut operands);
        operands
    }

    /// The text of a metadata string.
    pub fn as_metadata_string(self) -> Option<String> {
        let mut len = 0;
        let start = self.raw_metadata_string(&mut len);
        (!start.is_null()).then(|| String::from_utf8_lossy(&bytes_at(start, len as usize)).into())
    }

    /// Erases an instruction, and gives its users `new`.
    pub fn replace_with(self, new: Self) {
        self.replace_uses(new);
        self.erase();
    }

    /// Lets passes change or delete a definition.
    pub fn internalize(self) {
        if !self.is_declaration() {
            self.set_linkage(INTERNAL);
        }
    }
}

fn parse(context: Context, bytes: &[u8]) -> Result<Module> {
    let (mut module, mut error) = (None, ptr::null());
    // The parser takes the buffer over.
    context.parse(
        ffi::copy_to_buffer(bytes.as_ptr(), bytes.len(), c""),
        &mut module,
        &mut error,
    );
    module.ok_or_else(|| format!("LLVM cannot read a module: {}", take_message(error)))
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// Copies what LLVM has just said is there.
fn bytes_at(start: *const u8, len: usize) -> Vec<u8> {
    if len == 0 {
        Vec::new()
    } else {
        // SAFETY: each caller passes a pointer and a length from one call of LLVM's.
        unsafe { slice::from_raw_parts(start, len) }.to_vec()
    }
}

fn text_at(text: *const c_char) -> String {
    if text.is_null() {
        String::new()
    } else {
        // SAFETY: each caller passes null, or a string that LLVM has just made.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
    }
}

fn take_message(message: *const c_char) -> String {
    let text = text_at(message);
    ffi::dispose_message(message);
    text
}

fn take_bytes(buffer: ffi::Buffer) -> Vec<u8> {
    let bytes = bytes_at(buffer.start(), buffer.size());
    buffer.dispose();
    bytes
}

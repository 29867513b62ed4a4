//! The part of LLVM's C interface that we use, as methods of its handles.
//!
//! # Invariants
//!
//! Handles are plain pointers, as in C, and never leave this crate. Its code uses one only while its
//! [`Owner`](super::Owner) lives, not after erasing it or running passes, and only with methods for
//! its kind of value.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::OnceLock;

static API: OnceLock<Api> = OnceLock::new();

/// How a type crosses the C interface.
pub trait Ffi {
    type Raw;
    fn into_raw(self) -> Self::Raw;
}

pub trait FromFfi: Ffi {
    fn from_raw(raw: Self::Raw) -> Self;
}

macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Ffi for $type {
            type Raw = Self;
            fn into_raw(self) -> Self {
                self
            }
        }

        impl FromFfi for $type {
            fn from_raw(raw: Self) -> Self {
                raw
            }
        }
    )*};
}

macro_rules! handles {
    ($($Handle:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $Handle(NonNull<c_void>);
        unchanged!($Handle, Option<$Handle>);
    )*};
}

handles!(
    Attribute, Block, Buffer, Builder, Context, DataLayout, Failure, Machine, Metadata, Module,
    Options, Target, Type, Use, Value
);
unchanged!(
    (),
    u32,
    i32,
    u64,
    usize,
    f64,
    Opcode,
    TypeKind,
    ValueKind,
    Option<DiagnosticHandler>,
    FatalHandler
);

impl<T> Ffi for *const T {
    type Raw = Self;
    fn into_raw(self) -> Self {
        self
    }
}

impl<T> FromFfi for *const T {
    fn from_raw(raw: Self) -> Self {
        raw
    }
}

impl<T> Ffi for &mut T {
    type Raw = *mut T;
    fn into_raw(self) -> *mut T {
        self
    }
}

impl<T> Ffi for &mut [T] {
    type Raw = *mut T;
    fn into_raw(self) -> *mut T {
        self.as_mut_ptr()
    }
}

impl Ffi for &CStr {
    type Raw = *const c_char;
    fn into_raw(self) -> *const c_char {
        self.as_ptr()
    }
}

impl Ffi for bool {
    type Raw = i32;
    fn into_raw(self) -> i32 {
        self.into()
    }
}

impl FromFfi for bool {
    fn from_raw(raw: i32) -> Self {
        raw != 0
    }
}

pub type DiagnosticHandler = extern "C" fn(Failure, *const c_void);
pub type FatalHandler = extern "C" fn(reason: *const c_char);

macro_rules! enumeration {
    ($Name:ident { $($CONSTANT:ident = $value:literal)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $Name(u32);

        impl $Name {
            $(pub const $CONSTANT: Self = Self($value);)*
        }
    };
}

enumeration!(Opcode {
    RET = 1 UNREACHABLE = 7 ADD = 8 FADD = 9 SUB = 10 FSUB = 11 MUL = 12 FMUL = 13 UDIV = 14 SDIV = 15
    FDIV = 16 UREM = 17 SREM = 18 FREM = 19 SHL = 20 LSHR = 21 ASHR = 22 AND = 23 OR = 24 XOR = 25
    ALLOCA = 26 LOAD = 27 STORE = 28 GEP = 29 TRUNC = 30 ZEXT = 31 SEXT = 32 FP_TO_UI = 33 FP_TO_SI = 34
    UI_TO_FP = 35 SI_TO_FP = 36 FP_TRUNC = 37 FP_EXT = 38 PTR_TO_INT = 39 INT_TO_PTR = 40 BITCAST = 41
    ICMP = 42 FCMP = 43 PHI = 44 CALL = 45 SELECT = 46 EXTRACT_ELEMENT = 50 INSERT_ELEMENT = 51
    EXTRACT_VALUE = 53 INSERT_VALUE = 54 FENCE = 55 CMPXCHG = 56 ATOMIC_RMW = 57
    ADDRSPACE_CAST = 60 FNEG = 66 CALL_BRANCH = 67 FREEZE = 68 PTR_TO_ADDR = 69
});
enumeration!(TypeKind { VOID = 0 FLOAT = 2 DOUBLE = 3 INTEGER = 8 STRUCT = 10 ARRAY = 11 POINTER = 12 VECTOR = 13 });
enumeration!(ValueKind {
    ARGUMENT = 0 FUNCTION = 5 ALIAS = 6 GLOBAL = 8 CONSTANT_EXPR = 10 UNDEF = 14 ZERO = 15 DATA_ARRAY = 16
    INT = 18 FP = 19 NULL = 20 INLINE_ASM = 23 INSTRUCTION = 24 POISON = 25
});

/// `name = LLVMSymbol(parameters)`. In an `impl`, the handle itself is the first argument.
macro_rules! api {
    (
        $(fn $free:ident = $free_symbol:ident($($free_parameter:ident: $Free:ty),*) $(-> $FreeOutput:ty)?;)*
        $(impl $Handle:ident { $($method:ident = $symbol:ident($($parameter:ident: $Parameter:ty),*) $(-> $Output:ty)?;)* })*
    ) => {
        #[allow(non_snake_case)]
        struct Api {
            $($free_symbol: unsafe extern "C" fn($(<$Free as Ffi>::Raw),*) $(-> <$FreeOutput as Ffi>::Raw)?,)*
            $($($symbol: unsafe extern "C" fn($Handle, $(<$Parameter as Ffi>::Raw),*) $(-> <$Output as Ffi>::Raw)?,)*)*
        }

        /// Opens the library, unless one is open. No other function here may be called before.
        ///
        /// # Safety
        ///
        /// It is a build of LLVM.
        pub unsafe fn open(path: &Path) -> Result<(), libloading::Error> {
            // SAFETY: the signatures are those of LLVM's headers, and the library is never closed.
            let api = unsafe {
                let library = Box::leak(Box::new(libloading::Library::new(path)?));
                Api {
                    $($free_symbol: *library.get(stringify!($free_symbol).as_bytes())?,)*
                    $($($symbol: *library.get(stringify!($symbol).as_bytes())?,)*)*
                }
            };
            API.get_or_init(|| api);
            Ok(())
        }

        $(pub fn $free($($free_parameter: $Free),*) $(-> $FreeOutput)? {
            // SAFETY: the module's invariants.
            FromFfi::from_raw(unsafe { (API.wait().$free_symbol)($($free_parameter.into_raw()),*) })
        })*

        $(#[allow(clippy::wrong_self_convention)] impl $Handle {$(
            pub fn $method(self, $($parameter: $Parameter),*) $(-> $Output)? {
                // SAFETY: the module's invariants.
                FromFfi::from_raw(unsafe { (API.wait().$symbol)(self, $($parameter.into_raw()),*) })
            }
        )*})*
    };
}

type Text = *const c_char;

api! {
    fn version = LLVMGetVersion(major: &mut u32, minor: &mut u32, patch: &mut u32);
    fn parse_options = LLVMParseCommandLineOptions(count: i32, options: *const Text, overview: &CStr);
    fn on_fatal_error = LLVMInstallFatalErrorHandler(handler: FatalHandler);
    fn nvptx_info = LLVMInitializeNVPTXTargetInfo();
    fn nvptx = LLVMInitializeNVPTXTarget();
    fn nvptx_mc = LLVMInitializeNVPTXTargetMC();
    fn nvptx_printer = LLVMInitializeNVPTXAsmPrinter();
    fn amdgpu_info = LLVMInitializeAMDGPUTargetInfo();
    fn amdgpu = LLVMInitializeAMDGPUTarget();
    fn amdgpu_mc = LLVMInitializeAMDGPUTargetMC();
    fn amdgpu_printer = LLVMInitializeAMDGPUAsmPrinter();
    fn create_context = LLVMContextCreate() -> Context;
    fn create_options = LLVMCreatePassBuilderOptions() -> Options;
    fn copy_to_buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes: *const u8, len: usize, name: &CStr) -> Buffer;
    fn find_target = LLVMGetTargetFromTriple(triple: &CStr, target: &mut Option<Target>, error: &mut Text) -> bool;
    fn attribute_kind = LLVMGetEnumAttributeKindForName(name: *const u8, len: usize) -> u32;
    fn dispose_message = LLVMDisposeMessage(message: Text);
    fn dispose_error_message = LLVMDisposeErrorMessage(message: Text);

    impl Context {
        dispose = LLVMContextDispose();
        set_handler = LLVMContextSetDiagnosticHandler(handler: Option<DiagnosticHandler>, data: *const c_void);
        discard_names = LLVMContextSetDiscardValueNames(discard: bool);
        parse = LLVMParseIRInContext(buffer: Buffer, module: &mut Option<Module>, error: &mut Text) -> bool;
        parse_lazily = LLVMGetBitcodeModuleInContext2(buffer: Buffer, module: &mut Option<Module>) -> bool;
        builder = LLVMCreateBuilderInContext() -> Builder;
        void = LLVMVoidTypeInContext() -> Type;
        int = LLVMIntTypeInContext(bits: u32) -> Type;
        pointer = LLVMPointerTypeInContext(address_space: u32) -> Type;
        append_block = LLVMAppendBasicBlockInContext(function: Value, name: &CStr) -> Block;
        enum_attribute = LLVMCreateEnumAttribute(kind: u32, value: u64) -> Attribute;
        string_attribute = LLVMCreateStringAttribute(key: *const u8, key_len: u32, value: *const u8, len: u32) -> Attribute;
        sync_scope = LLVMGetSyncScopeID(name: *const u8, len: usize) -> u32;
        metadata_string = LLVMMDStringInContext2(text: *const u8, len: usize) -> Metadata;
        metadata_node = LLVMMDNodeInContext2(operands: *const Metadata, count: usize) -> Metadata;
        metadata_value = LLVMMetadataAsValue(metadata: Metadata) -> Value;
    }
    impl Buffer {
        dispose = LLVMDisposeMemoryBuffer();
        start = LLVMGetBufferStart() -> *const u8;
        size = LLVMGetBufferSize() -> usize;
    }
    impl Failure {
        severity = LLVMGetDiagInfoSeverity() -> u32;
        description = LLVMGetDiagInfoDescription() -> Text;
        into_message = LLVMGetErrorMessage() -> Text;
    }
    impl Options {
        dispose = LLVMDisposePassBuilderOptions();
        vectorize_loops = LLVMPassBuilderOptionsSetLoopVectorization(on: bool);
        interleave_loops = LLVMPassBuilderOptionsSetLoopInterleaving(on: bool);
        vectorize_slp = LLVMPassBuilderOptionsSetSLPVectorization(on: bool);
    }
    impl Target {
        machine = LLVMCreateTargetMachine(triple: &CStr, cpu: &CStr, features: &CStr, level: u32, relocation: u32, model: u32) -> Machine;
    }
    impl Machine {
        dispose = LLVMDisposeTargetMachine();
        data_layout = LLVMCreateTargetDataLayout() -> DataLayout;
        emit = LLVMTargetMachineEmitToMemoryBuffer(module: Module, is_object: bool, error: &mut Text, output: &mut Option<Buffer>) -> bool;
    }
    impl DataLayout {
        dispose = LLVMDisposeTargetData();
        size_of = LLVMABISizeOfType(ty: Type) -> u64;
        offset_of = LLVMOffsetOfElement(ty: Type, field: u32) -> u64;
    }
    impl Module {
        bitcode = LLVMWriteBitcodeToMemoryBuffer() -> Buffer;
        verify = LLVMVerifyModule(action: u32, error: &mut Text) -> bool;
        run_passes = LLVMRunPasses(passes: &CStr, machine: Machine, options: Options) -> Option<Failure>;
        link = LLVMLinkModules2(source: Module) -> bool;
        strip_debug_info = LLVMStripModuleDebugInfo() -> bool;
        set_triple = LLVMSetTarget(triple: &CStr);
        set_source_name = LLVMSetSourceFileName(name: &CStr, len: usize);
        set_inline_asm = LLVMSetModuleInlineAsm2(text: &CStr, len: usize);
        data_layout = LLVMGetModuleDataLayout() -> DataLayout;
        set_data_layout = LLVMSetModuleDataLayout(layout: DataLayout);
        add_flag = LLVMAddModuleFlag(behavior: u32, key: *const u8, len: usize, value: Metadata);
        add_named_metadata = LLVMAddNamedMetadataOperand(name: &CStr, node: Value);
        first_function = LLVMGetFirstFunction() -> Option<Value>;
        first_global = LLVMGetFirstGlobal() -> Option<Value>;
        first_alias = LLVMGetFirstGlobalAlias() -> Option<Value>;
        named_function = LLVMGetNamedFunction(name: &CStr) -> Option<Value>;
        add_function = LLVMAddFunction(name: &CStr, ty: Type) -> Value;
        add_global = LLVMAddGlobalInAddressSpace(ty: Type, name: &CStr, address_space: u32) -> Value;
    }
    impl Type {
        kind = LLVMGetTypeKind() -> TypeKind;
        context = LLVMGetTypeContext() -> Context;
        bits = LLVMGetIntTypeWidth() -> u32;
        element = LLVMGetElementType() -> Type;
        array_len = LLVMGetArrayLength2() -> u64;
        vector_len = LLVMGetVectorSize() -> u32;
        field_count = LLVMCountStructElementTypes() -> u32;
        field = LLVMStructGetTypeAtIndex(index: u32) -> Type;
        address_space = LLVMGetPointerAddressSpace() -> u32;
        array = LLVMArrayType2(len: u64) -> Type;
        function = LLVMFunctionType(parameters: *const Type, count: u32, is_variadic: bool) -> Type;
        constant = LLVMConstInt(value: u64, sign_extend: bool) -> Value;
        undef = LLVMGetUndef() -> Value;
    }
    impl Metadata {
        line = LLVMDILocationGetLine() -> u32;
        scope = LLVMDILocationGetScope() -> Metadata;
        inlined_at = LLVMDILocationGetInlinedAt() -> Option<Metadata>;
        file = LLVMDIScopeGetFile() -> Option<Metadata>;
        file_name = LLVMDIFileGetFilename(len: &mut u32) -> *const u8;
        folder_name = LLVMDIFileGetDirectory(len: &mut u32) -> *const u8;
    }
    impl Use {
        next = LLVMGetNextUse() -> Option<Use>;
        user = LLVMGetUser() -> Value;
    }
    impl Block {
        next = LLVMGetNextBasicBlock() -> Option<Block>;
        parent = LLVMGetBasicBlockParent() -> Value;
        first = LLVMGetFirstInstruction() -> Option<Value>;
        terminator = LLVMGetBasicBlockTerminator() -> Value;
    }
    impl Value {
        kind = LLVMGetValueKind() -> ValueKind;
        ty = LLVMTypeOf() -> Type;
        raw_name = LLVMGetValueName2(len: &mut usize) -> *const u8;
        raw_set_name = LLVMSetValueName2(name: *const u8, len: usize);
        raw_print = LLVMPrintValueToString() -> Text;
        first_use = LLVMGetFirstUse() -> Option<Use>;
        replace_uses = LLVMReplaceAllUsesWith(new: Value);
        operand_count = LLVMGetNumOperands() -> u32;
        operand = LLVMGetOperand(index: u32) -> Value;
        as_metadata = LLVMValueAsMetadata() -> Metadata;
        node_len = LLVMGetMDNodeNumOperands() -> u32;
        node_operands = LLVMGetMDNodeOperands(operands: &mut [Option<Value>]);
        raw_metadata_string = LLVMGetMDString(len: &mut u32) -> *const u8;

        is_constant = LLVMIsConstant() -> bool;
        zero_extended = LLVMConstIntGetZExtValue() -> u64;
        aggregate_element = LLVMGetAggregateElement(index: u32) -> Option<Value>;
        is_string = LLVMIsConstantString() -> bool;
        raw_string = LLVMGetAsString(len: &mut usize) -> *const u8;
        constant_opcode = LLVMGetConstOpcode() -> Opcode;
        constant_bitcast = LLVMConstBitCast(ty: Type) -> Value;
        constant_space_cast = LLVMConstAddrSpaceCast(ty: Type) -> Value;

        next_function = LLVMGetNextFunction() -> Option<Value>;
        next_global = LLVMGetNextGlobal() -> Option<Value>;
        next_alias = LLVMGetNextGlobalAlias() -> Option<Value>;
        aliasee = LLVMAliasGetAliasee() -> Value;
        value_type = LLVMGlobalGetValueType() -> Type;
        is_declaration = LLVMIsDeclaration() -> bool;
        set_linkage = LLVMSetLinkage(linkage: u32);
        set_section = LLVMSetSection(section: &CStr);
        alignment = LLVMGetAlignment() -> u32;
        set_alignment = LLVMSetAlignment(bytes: u32);
        initializer = LLVMGetInitializer() -> Option<Value>;
        set_initializer = LLVMSetInitializer(value: Value);
        is_read_only = LLVMIsGlobalConstant() -> bool;
        set_read_only = LLVMSetGlobalConstant(is_constant: bool);
        delete_global = LLVMDeleteGlobal();

        first_block = LLVMGetFirstBasicBlock() -> Option<Block>;
        parameter_count = LLVMCountParams() -> u32;
        parameter = LLVMGetParam(index: u32) -> Value;
        set_convention = LLVMSetFunctionCallConv(convention: u32);
        has_personality = LLVMHasPersonalityFn() -> bool;
        set_personality = LLVMSetPersonalityFn(function: Option<Value>);
        add_attribute = LLVMAddAttributeAtIndex(index: u32, attribute: Attribute);
        enum_attribute = LLVMGetEnumAttributeAtIndex(index: u32, kind: u32) -> Option<Attribute>;
        remove_enum_attribute = LLVMRemoveEnumAttributeAtIndex(index: u32, kind: u32);
        remove_string_attribute = LLVMRemoveStringAttributeAtIndex(index: u32, key: *const u8, len: u32);

        opcode = LLVMGetInstructionOpcode() -> Opcode;
        block = LLVMGetInstructionParent() -> Block;
        next = LLVMGetNextInstruction() -> Option<Value>;
        erase = LLVMInstructionEraseFromParent();
        location = LLVMInstructionGetDebugLoc() -> Option<Metadata>;
        callee = LLVMGetCalledValue() -> Value;
        argument_count = LLVMGetNumArgOperands() -> u32;
        remove_call_attribute = LLVMRemoveCallSiteEnumAttribute(index: u32, kind: u32);
        successor_count = LLVMGetNumSuccessors() -> u32;
        successor = LLVMGetSuccessor(index: u32) -> Block;
        incoming_block = LLVMGetIncomingBlock(index: u32) -> Block;
        allocated_type = LLVMGetAllocatedType() -> Type;
        gep_type = LLVMGetGEPSourceElementType() -> Type;
        int_predicate = LLVMGetICmpPredicate() -> u32;
        float_predicate = LLVMGetFCmpPredicate() -> u32;
        index_count = LLVMGetNumIndices() -> u32;
        raw_indices = LLVMGetIndices() -> *const u32;
        is_volatile = LLVMGetVolatile() -> bool;
        set_volatile = LLVMSetVolatile(is_volatile: bool);
        is_atomic = LLVMIsAtomic() -> bool;
        atomic_operation = LLVMGetAtomicRMWBinOp() -> u32;
        set_sync_scope = LLVMSetAtomicSyncScopeID(scope: u32);
    }
    impl Builder {
        dispose = LLVMDisposeBuilder();
        go_before = LLVMPositionBuilderBefore(instruction: Value);
        go_to_end = LLVMPositionBuilderAtEnd(block: Block);
        set_location = LLVMSetCurrentDebugLocation2(location: Option<Metadata>);
        ret = LLVMBuildRet(value: Option<Value>) -> Value;
        alloca = LLVMBuildAlloca(ty: Type, name: &CStr) -> Value;
        store = LLVMBuildStore(value: Value, pointer: Value) -> Value;
        gep = LLVMBuildGEP2(ty: Type, pointer: Value, indices: &mut Value, count: u32, name: &CStr) -> Value;
        multiply = LLVMBuildMul(a: Value, b: Value, name: &CStr) -> Value;
        cast = LLVMBuildCast(opcode: Opcode, value: Value, ty: Type, name: &CStr) -> Value;
        raw_call = LLVMBuildCall2(ty: Type, function: Value, arguments: *const Value, count: u32, name: &CStr) -> Value;
    }
}

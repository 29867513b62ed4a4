//! What an image holds, in terms that every format shares.

use std::fmt;

/// The contents of one image.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// How it is encoded.
    pub format: Format,
    /// What it was built for, such as `sm_90a`, `gfx90a:xnack-` or `spirv64`. Empty if unknown.
    pub target: String,
    /// The major and minor version of PTX, of SPIR-V or of the AMDGPU code object.
    pub version: Option<(u32, u32)>,
    /// Its entry points.
    pub kernels: Vec<Kernel>,
    /// Its variables.
    pub globals: Vec<Global>,
    /// The kernels that may write a variable, be it in `globals` or private. `None` means that any may.
    pub global_writers: Option<Vec<String>>,
    /// False when the contents cannot be read, as in an Intel native binary. A name that is missing
    /// from `kernels` or `globals` may then still exist.
    pub complete: bool,
}

impl Description {
    /// An image of which only the format and the target are known.
    #[doc(hidden)]
    pub fn opaque(format: Format, target: impl Into<String>) -> Self {
        Self {
            format,
            target: target.into(),
            version: None,
            kernels: Vec::new(),
            globals: Vec::new(),
            global_writers: None,
            complete: false,
        }
    }

    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The variable called `name`.
    pub fn global(&self, name: &str) -> Option<&Global> {
        self.globals.iter().find(|global| global.name == name)
    }
}

/// A few words, such as `PTX 7.0 for sm_75`.
impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.format)?;
        match self.version {
            Some((major, _)) if self.format == Format::Amdgpu => write!(f, " v{major}")?,
            Some((major, minor)) => write!(f, " {major}.{minor}")?,
            None => {}
        }
        if !self.target.is_empty() {
            write!(f, " for {}", self.target.escape_debug())?;
        }
        Ok(())
    }
}

/// How an image is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// NVIDIA's virtual assembly, as text.
    Ptx,
    /// NVIDIA machine code.
    Cubin,
    /// NVIDIA's container of PTX and cubins, which the driver loads whole.
    Fatbin,
    /// A SPIR-V module.
    Spirv,
    /// Intel machine code, as `zeModuleGetNativeBinary` returns it or `ocloc` writes it.
    IntelNative,
    /// An AMDGPU code object.
    Amdgpu,
    /// LLVM bitcode, which must be compiled before a driver can load it.
    LlvmBitcode,
    /// Text in a bundle of Rust kernels: the files that they were built from.
    RustSources,
    /// Text in a bundle of Rust kernels: one's layout, and the places where it can panic. The target
    /// names that kernel, whose images follow.
    RustKernel,
    /// Anything else that a bundle holds, such as host code.
    Other,
}

impl Format {
    /// A stable lower-case identifier, for machine-readable output.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
            Self::Spirv => "spirv",
            Self::IntelNative => "intel-native",
            Self::Amdgpu => "amdgpu",
            Self::LlvmBitcode => "llvm-bitcode",
            Self::RustSources => "rust-sources",
            Self::RustKernel => "rust-kernel",
            Self::Other => "other",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ptx => "PTX",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
            Self::Spirv => "SPIR-V",
            Self::IntelNative => "Intel native binary",
            Self::Amdgpu => "AMDGPU code object",
            Self::LlvmBitcode => "LLVM bitcode",
            Self::RustSources => "list of Rust source files",
            Self::RustKernel => "layout and panic sites",
            Self::Other => "other data",
        })
    }
}

/// A kernel's entry point.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name to look it up by.
    pub name: String,
    /// Its explicit parameters, or `None` where the format does not say.
    pub params: Option<Vec<Param>>,
    /// The one group size that a launch must give, as from PTX's `.reqntid`. It is not read from
    /// SPIR-V or Intel's binaries.
    pub required_group_size: Option<[u32; 3]>,
    /// What it takes of the GPU.
    pub resources: Resources,
}

/// What a kernel takes of the GPU. Each is `None` where the image does not tell, and PTX and SPIR-V
/// tell none: the driver's compiler decides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// The vector registers: NVIDIA's of a thread, AMD's VGPRs, or Intel's GRFs.
    pub registers: Option<u32>,
    /// AMD's SGPRs.
    pub scalar_registers: Option<u32>,
    /// How many of either kind AMD's compiler has spilled.
    pub spilled_registers: Option<u32>,
    /// The bytes that Intel's compiler has spilled.
    pub spilled_bytes: Option<u32>,
    /// The bytes of each item's stack frame, which holds its spills and its arrays.
    pub stack_bytes: Option<u32>,
    /// The bytes of static shared memory in each group.
    pub shared_bytes: Option<u32>,
}

/// One explicit parameter of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// Its size in bytes.
    pub size: usize,
    /// Its offset in the argument block, where the image alone decides that.
    pub offset: Option<usize>,
    /// What it is, as far as the format tells.
    pub kind: ParamKind,
}

impl Param {
    /// A parameter with no known offset.
    #[doc(hidden)]
    pub const fn new(size: usize, kind: ParamKind) -> Self {
        Self {
            size,
            offset: None,
            kind,
        }
    }
}

/// What a parameter is, as far as its image tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamKind {
    /// Only the size is known.
    Unknown,
    /// Passed by value, and certainly not a pointer: a number or a struct.
    Value,
    /// An integer.
    Integer,
    /// A floating-point number.
    Float,
    /// A 64-bit integer or a pointer: PTX writes both as `.u64`.
    IntegerOrPointer,
    /// A pointer to global or constant memory.
    Pointer,
    /// A pointer to the group's shared memory, which the launch provides.
    SharedPointer,
}

/// A variable that lives as long as its module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Global {
    /// The name to look it up by.
    pub name: String,
    /// Its size in bytes.
    pub size: usize,
    /// Whether kernels can write it.
    pub writable: bool,
}

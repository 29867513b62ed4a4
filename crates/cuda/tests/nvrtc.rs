//! NVIDIA's own NVRTC, with the simulator as the driver. `cargo xtask test-drivers` runs these.
#![cfg(all(feature = "nvrtc", target_os = "linux"))]

mod rig;

use std::thread;

use cuda::nvrtc::Compiler;
use cuda::{ErrorKind, Function, InOut, Launch, Version};
use offload_expect::assert_fails;
use offload_kernels::saxpy;
use rig::{machine, on};

const SAXPY: &str = r#"
extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"#;

fn compiler() -> Compiler {
    let path = std::env::var("REAL_LIBNVRTC").expect("REAL_LIBNVRTC must be the library's path");
    // SAFETY: this is NVIDIA's library.
    unsafe { Compiler::open(path) }.unwrap()
}

#[test]
fn a_missing_or_wrong_library_is_an_error_that_says_what_to_do() {
    // SAFETY: there is no such file.
    let missing = unsafe { Compiler::open("/no/such/libnvrtc.so") };
    assert_fails(
        missing,
        ErrorKind::Unavailable,
        &["/no/such/libnvrtc.so", "OFFLOAD_NVRTC_LIBRARY"],
    );
    let sim = machine().build();
    // SAFETY: the simulator exports no NVRTC function.
    assert_fails(
        unsafe { Compiler::open(sim.path()) },
        ErrorKind::Unavailable,
        &["lacks nvrtcVersion"],
    );
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn the_library_has_every_function_of_its_header() {
    let compiler = compiler();
    assert_eq!(Vec::from_iter(compiler.as_raw().missing()), [""; 0]);
    assert_eq!(
        compiler.version(),
        Version {
            major: 13,
            minor: 0
        }
    );
    assert_eq!(compiler.compute_capabilities()[0], (7, 5));
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn a_program_becomes_ptx_or_a_cubin_on_any_thread() {
    let program = compiler().program("saxpy.cu", SAXPY);
    let (ptx, cubin) = thread::scope(|scope| {
        let ptx = scope.spawn(|| program.compile("compute_80"));
        let cubin = program.compile("sm_90a");
        (ptx.join().unwrap().unwrap(), cubin.unwrap())
    });
    assert!(ptx.ptx().contains(".target sm_80") && !ptx.ptx().contains('\0'));
    assert_eq!(
        (ptx.cubin(), ptx.as_ref(), ptx.log()),
        (None, ptx.ptx().as_bytes(), "")
    );
    assert!(cubin.ptx().contains(".target sm_90a"));
    assert!(cubin.cubin().unwrap().starts_with(b"\x7fELF"));
    assert_eq!(cubin.cubin(), Some(cubin.as_ref()));
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn what_is_compiled_for_a_device_loads_and_launches_on_it() {
    let program = compiler().program("saxpy.cu", SAXPY);
    for (major, minor, is_cubin) in [(8, 6, true), (12, 0, true), (20, 0, false)] {
        on(
            machine().compute_capability(major, minor),
            |_, context, stream| {
                let compiled = program.compile_for(context.device()).unwrap();
                assert_eq!(compiled.cubin().is_some(), is_cubin);
                // SAFETY: this is our own kernel.
                let saxpy = unsafe { context.load(compiled) }
                    .unwrap()
                    .kernel(saxpy::SAXPY)
                    .unwrap();
                let (x, mut y) = (
                    stream.upload(&[1.0; 2]).unwrap(),
                    stream.upload(&[10.0; 2]).unwrap(),
                );
                // SAFETY: both buffers have two elements.
                unsafe { stream.launch(&saxpy, Launch::linear(2, 2), (2.0, x, &mut y, 2)) }
                    .unwrap();
                assert_eq!(stream.download(y).unwrap(), [12.0; 2]);
            },
        );
    }
    on(machine().compute_capability(6, 0), |_, context, _| {
        assert_fails(
            program.compile_for(context.device()),
            ErrorKind::Unsupported,
            &["sm_60", "13.0"],
        );
    });
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn errors_and_warnings_come_with_the_log() {
    let compile = |source| {
        compiler()
            .program("my kernel.cu", source)
            .compile("compute_80")
    };
    let error = assert_fails(
        compile("\n__global__ void f() { oops; }"),
        ErrorKind::Build,
        &["my kernel.cu(2)", "oops"],
    );
    assert_eq!(error.code_name(), Some("NVRTC_ERROR_COMPILATION"));
    assert!(error.log().unwrap().contains("undefined"), "{error}");
    assert!(
        compile("__global__ void f() { int unused; }")
            .unwrap()
            .log()
            .contains("unused")
    );
    assert_fails(
        compile("\n\0int x;"),
        ErrorKind::InvalidInput,
        &["my kernel.cu", "NUL on line 2"],
    );

    let program = compiler().program("saxpy.cu", SAXPY);
    assert_fails(
        program.compile("sm_1"),
        ErrorKind::Build,
        &["gpu-architecture"],
    );
    assert_fails(
        program.clone().option("--nonsense").compile("sm_80"),
        ErrorKind::Build,
        &["--nonsense"],
    );
    assert_fails(
        program.option("-dlto").compile("sm_80"),
        ErrorKind::Unsupported,
        &["neither"],
    );
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn headers_and_options_reach_the_compiler_however_they_were_saved() {
    let source = "#include \"size.h\"\n__device__ char table[SIZE]; // größe\n";
    let compile = |save: fn(&str) -> String| {
        let program = compiler().program("table.cu", save(source));
        let program = program.header("size.h", "#error replaced");
        let program = program.header("size.h", save("#define SIZE \\\n (3 * (FACTOR))\n"));
        program
            .option("-DFACTOR=3 + 4")
            .compile("compute_80")
            .unwrap()
    };
    let clean = compile(str::to_owned);
    assert!(clean.ptx().contains("table[21]"), "{}", clean.ptx());
    let from_windows = compile(|text| format!("\u{feff}{}\0", text.replace('\n', "\r\n")));
    assert_eq!(from_windows.ptx(), clean.ptx());
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn name_expressions_instantiate_templates_and_give_their_symbols() {
    let source = "
        namespace tables { __device__ int sine[4]; }
        template <typename T> __global__ void scale(T *values, T factor) { *values *= factor; }";
    let program = compiler()
        .program("scale.cu", source)
        .name_expression("scale<double>");
    let program = program.name_expression("&tables::sine");
    let compiled = program.compile("compute_80").unwrap();
    assert_eq!(
        compiled.lowered_name("scale<double>").unwrap(),
        "_Z5scaleIdEvPT_S0_"
    );
    assert_fails(
        compiled.lowered_name("scale<int>"),
        ErrorKind::NotFound,
        &["scale<int>"],
    );
    assert_fails(
        program.name_expression("absent").compile("compute_80"),
        ErrorKind::Build,
        &["absent"],
    );

    on(machine(), |_, context, _| {
        // SAFETY: this is our own kernel.
        let module = unsafe { context.load(&compiled) }.unwrap();
        let name = |expression| compiled.lowered_name(expression).unwrap();
        let _: Function<(InOut<f64>, f64)> = module.kernel(name("scale<double>")).unwrap();
        assert_eq!(
            module.global::<i32>(name("&tables::sine")).unwrap().len(),
            4
        );
    });
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn relocatable_code_is_taken_by_the_linker() {
    let relocatable = |source, architecture| {
        let program = compiler().program("part.cu", source);
        program.option("-rdc=true").compile(architecture).unwrap()
    };
    let caller =
        "__device__ int twice(int); extern \"C\" __global__ void f(int *x) { *x = twice(*x); }";
    let callee = "__device__ int twice(int x) { return 2 * x; }";
    on(machine(), |_, context, _| {
        let (caller_ptx, callee_ptx) = (
            relocatable(caller, "compute_80"),
            relocatable(callee, "compute_80"),
        );
        let linker = context.linker().image("caller", &caller_ptx);
        // SAFETY: these are our own kernels.
        unsafe {
            assert_fails(linker.link(), ErrorKind::Build, &["_Z5twicei"]);
            let linked = linker.image("callee", &callee_ptx).link().unwrap();
            assert_eq!(context.load(linked).unwrap().kernel_names(), ["f"]);

            // The simulator links no machine code, but a relocatable cubin has to pass our checks.
            for cubin in [caller, callee].map(|source| relocatable(source, "sm_86")) {
                let linked = context.linker().image("cubin", &cubin).link().unwrap();
                assert_eq!(linked.as_ref(), cubin.as_ref());
            }
        }
    });
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn deeply_nested_source_does_not_overflow_the_callers_stack() {
    let (open, close) = ("(".repeat(5000), ")".repeat(5000));
    let source = format!("__global__ void deep(int *p) {{ *p = {open}1{close}; }}");
    let program = compiler().program("deep.cu", source);
    let caller = thread::Builder::new().stack_size(256 << 10);
    let compiled = caller.spawn(move || program.compile("compute_80")).unwrap();
    assert!(compiled.join().unwrap().unwrap().ptx().contains("deep"));
}

/// Compiles only if these can cross threads.
const _: () = {
    const fn check<T: Send + Sync>() {}
    check::<(Compiler, cuda::nvrtc::Program, cuda::nvrtc::Compiled)>();
};

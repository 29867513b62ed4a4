//! A code object's own memory.

use offload_interpreter::FaultKind::OutOfBounds;
use offload_interpreter::amdgpu::CodeObject;
use offload_kernels::globals;

use crate::rig::Arg::{Number, Words};
use crate::rig::{BASE, GPUS, Module, code_object};

const SOURCE: &str = r#"
#define EXPORTED __attribute__((visibility("protected")))
EXPORTED int values[3] = {5, 6, 7};
EXPORTED int *volatile middle = &values[1];
static int calls;
KERNEL next(int at, GLOBAL int *out) { out[0] = ++calls; out[1] = middle[at]++; }
"#;

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn variables_are_relocated_and_outlive_a_launch() {
    for gpu in GPUS {
        let module = Module::compile(gpu, SOURCE, &[]);
        let [values, middle] = ["values", "middle"].map(|it| module.code.variable(it).unwrap());
        assert_eq!(middle.initial, (values.address + 4).to_le_bytes());

        let (job, out) = (module.job("next", 1, 1), Words(&[0; 2]));
        assert_eq!(job.run(&[Number(1), out]).unwrap(), [1, 7]);
        assert_eq!(job.run(&[Number(1), out]).unwrap(), [2, 8]);
        job.assert_fails(&[Number(5000), out], OutOfBounds, &["of the variable `"]);
    }
}

#[test]
#[ignore = "needs clang 22 and lld"]
fn an_undefined_variable_is_named() {
    let source = r#"
        extern __attribute__((visibility("default"))) int elsewhere;
        KERNEL read(GLOBAL int *out) { *out = elsewhere; }"#;
    let code = code_object("gfx90a", source, &["-Wl,-z,undefs"]);
    let error = CodeObject::load(code.into(), BASE).unwrap_err();
    assert!(error.contains("does not define `elsewhere`"), "{error}");
}

#[test]
fn a_damaged_file_loads_or_is_refused() {
    let mut refused = 0;
    for index in 0..globals::HSACO_GFX90A.len() {
        for value in [0, 0x7F, 0xFF] {
            let mut bytes = globals::HSACO_GFX90A.to_vec();
            bytes[index] = value;
            match CodeObject::load(bytes.into(), BASE) {
                Ok(code) => assert!(code.variable("table").is_none_or(|it| it.address >= BASE)),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 100, "{refused}");
}

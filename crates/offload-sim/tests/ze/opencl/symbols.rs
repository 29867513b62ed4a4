//! Specialization constants, variables and linking.

use std::ptr::{null, null_mut};

use offload_sim::ViolationKind::NoCpuBuild;
use ze_sys::*;

use super::{assemble, kernel, with_constants};
use crate::client::*;

fn reloaded(ze: &Ze, module: ze_module_handle_t) -> ze_module_handle_t {
    let binary = list!(ze, zeModuleGetNativeBinary(module), 0);
    get_module(ze.build(&ze_module_desc_t {
        format: ze_module_format_t::ZE_MODULE_FORMAT_NATIVE,
        ..module_desc(&binary)
    }))
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn constants_reach_code_variables_and_native_binaries() {
    let spirv = assemble(
        r#"OpEntryPoint Kernel %k "k"
           OpDecorate %number SpecId 7
           OpDecorate %flag SpecId 3
           OpDecorate %seed LinkageAttributes "seed" Export"#,
        &("%number = OpSpecConstant %u32 100
           %flag = OpSpecConstantTrue %bool
           %seed = OpVariable %Ptr CrossWorkgroup %number\n"
            .to_owned()
            + &kernel("%value = OpSelect %u32 %flag %number %one\n OpStore %out %value")),
    );
    let ze = Ze::new();
    for (constants, result, seed) in [(&[][..], 100, 100), (&[(7, 5)], 5, 5), (&[(3, 0)], 1, 100)] {
        let module = with_constants(constants, |constants| {
            get_module(ze.build(&ze_module_desc_t {
                pConstants: constants,
                ..module_desc(&spirv)
            }))
        });
        for module in [module, reloaded(&ze, module)] {
            assert_eq!(ze.download::<u32>(ze.variable(module, "seed")), seed);
            assert_eq!(ze.result(module), result);
        }
    }
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn the_host_and_the_kernel_agree_on_a_structs_layout() {
    // struct { uchar a; uint3 b; packed { uchar c; uint d; } e[2]; }, of which `k` reads e[1].d.
    let spirv = assemble(
        r#"OpEntryPoint Kernel %k "k" %record
           OpDecorate %Packed CPacked
           OpDecorate %record LinkageAttributes "record" Export"#,
        &("%Vector = OpTypeVector %u32 3
           %Packed = OpTypeStruct %u8 %u32
           %Array = OpTypeArray %Packed %two
           %Record = OpTypeStruct %u8 %Vector %Array
           %RecordPtr = OpTypePointer CrossWorkgroup %Record
           %byte = OpConstant %u8 9
           %word = OpConstant %u32 0x04030201
           %vector = OpConstantComposite %Vector %one %two %word
           %first = OpConstantNull %Packed
           %second = OpConstantComposite %Packed %byte %word
           %array = OpConstantComposite %Array %first %second
           %initial = OpConstantComposite %Record %byte %vector %array
           %record = OpVariable %RecordPtr CrossWorkgroup %initial\n"
            .to_owned()
            + &kernel(
                "%place = OpInBoundsPtrAccessChain %Ptr %record %zero %two %one %one
                 %value = OpLoad %u32 %place Aligned 1
                 OpStore %out %value",
            )),
    );
    let ze = Ze::new();
    let module = ze.module(&spirv);
    assert_eq!(
        ze.download::<[u32; 12]>(ze.variable(module, "record")),
        [9, 0, 0, 0, 1, 2, 0x0403_0201, 0, 0, 0x0201_0900, 0x0403, 0]
    );
    assert_eq!(ze.result(module), 0x0403_0201);
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn a_variable_is_the_same_memory_by_name_by_argument_and_through_another() {
    // *out += 1, and then counter += *pointer, where pointer = &counter.
    let spirv = assemble(
        r#"OpEntryPoint Kernel %k "k" %counter %pointer
           OpDecorate %counter LinkageAttributes "counter" Export
           OpDecorate %pointer LinkageAttributes "pointer" Export"#,
        &("%PtrPtr = OpTypePointer CrossWorkgroup %Ptr
           %counter = OpVariable %Ptr CrossWorkgroup %two
           %pointer = OpVariable %PtrPtr CrossWorkgroup %counter\n"
            .to_owned()
            + &kernel(
                "%old = OpAtomicIAdd %u32 %out %one %zero %one
                 %target = OpLoad %Ptr %pointer
                 %value = OpLoad %u32 %target
                 %older = OpAtomicIAdd %u32 %counter %one %zero %value",
            )),
    );
    let ze = Ze::new();
    let module = ze.module(&spirv);
    let counter = ze.variable(module, "counter");
    assert_eq!(ze.try_k(module, counter), SUCCESS);
    assert_eq!(ze.download::<u32>(counter), 6);
    ze.upload(counter, 20);
    assert_eq!(ze.try_k(module, counter), SUCCESS);
    assert_eq!(ze.download::<u32>(counter), 42);

    let status = status!(
        ze,
        zeModuleGetGlobalPointer(module, c"pointer".as_ptr(), null_mut(), null_mut())
    );
    assert_eq!(status, Status::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    ze.assert_violations(&[(NoCpuBuild, "`pointer` starts as an address")]);
}

/// Exports `step`, and `next`, which adds it to an unexported count and returns that. Its own `k`,
/// if it has one, gives `next()`. So do its users', times their own variable `scale`.
fn library(has_kernel: bool) -> Vec<u8> {
    let (entry, code) = match has_kernel {
        true => (
            r#"OpEntryPoint Kernel %k "k" %step %count"#,
            kernel("%value = OpFunctionCall %u32 %next\n OpStore %out %value"),
        ),
        false => Default::default(),
    };
    assemble(
        &format!(
            r#"{entry}
               OpDecorate %next LinkageAttributes "next" Export
               OpDecorate %step LinkageAttributes "step" Export
               OpDecorate %first SpecId 1"#
        ),
        &format!(
            "%Next = OpTypeFunction %u32
             %first = OpSpecConstant %u32 0
             %count = OpVariable %Ptr CrossWorkgroup %first
             %step = OpVariable %Ptr CrossWorkgroup %one
             %next = OpFunction %u32 None %Next
             %start = OpLabel
             %old = OpLoad %u32 %count
             %more = OpLoad %u32 %step
             %new = OpIAdd %u32 %old %more
             OpStore %count %new
             OpReturnValue %new
             OpFunctionEnd
             {code}"
        ),
    )
}

/// Its `k` gives `next() * scale`, and then doubles the library's `step`.
fn user(scale: u32) -> Vec<u8> {
    assemble(
        r#"OpEntryPoint Kernel %k "k" %step %scale
           OpDecorate %next LinkageAttributes "next" Import
           OpDecorate %step LinkageAttributes "step" Import"#,
        &(format!(
            "%Next = OpTypeFunction %u32
             %factor = OpConstant %u32 {scale}
             %scale = OpVariable %Ptr CrossWorkgroup %factor
             %step = OpVariable %Ptr CrossWorkgroup
             %next = OpFunction %u32 None %Next
             OpFunctionEnd\n"
        ) + &kernel(
            "%count = OpFunctionCall %u32 %next
             %by = OpLoad %u32 %scale
             %value = OpIMul %u32 %count %by
             OpStore %out %value
             %old = OpLoad %u32 %step
             %new = OpIMul %u32 %old %two
             OpStore %step %new",
        )),
    )
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn linked_modules_share_one_copy_of_their_library() {
    let ze = Ze::new();
    let [library, tens, hundreds] = [library(true), user(10), user(100)].map(|it| ze.module(&it));
    assert_eq!(ze.result(library), 1);
    for user in [tens, hundreds] {
        ok!(
            ze,
            zeModuleDynamicLink(2, [user, library].as_mut_ptr(), null_mut())
        );
    }
    assert_eq!(ze.result(tens), 20);
    assert_eq!(ze.result(hundreds), 400);
    assert_eq!(ze.result(library), 8);

    let step = ze.variable(tens, "step");
    assert_eq!((step, ze.download(step)), (ze.variable(library, "step"), 4));
    ze.upload(step, 1);
    assert_eq!(ze.result(hundreds), 900);
    ze.assert_violations(&[]);
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn a_module_program_links_its_inputs_each_with_its_own_constants() {
    let ze = Ze::new();
    let build = |inputs: [Vec<u8>; 2]| {
        with_constants(&[(1, 5)], |constants| {
            let lens = inputs.each_ref().map(Vec::len);
            let mut modules = inputs.each_ref().map(|it| it.as_ptr());
            let mut constants = [constants as *const _, null()];
            let program = typed!(
                ze_module_program_exp_desc_t,
                ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
                count: 2,
                inputSizes: lens.as_ptr(),
                pInputModules: modules.as_mut_ptr(),
                pConstants: constants.as_mut_ptr(),
            );
            ze.build(&ze_module_desc_t {
                pNext: (&raw const program).cast(),
                ..module_desc(&[])
            })
        })
    };
    let module = get_module(build([library(false), user(10)]));
    for module in [module, reloaded(&ze, module)] {
        assert_eq!([ze.result(module), ze.result(module)], [60, 80]);
        assert_eq!(ze.download::<u32>(ze.variable(module, "step")), 4);
    }
    let (status, _, log) = build([library(true), user(10)]);
    assert_eq!(status, Status::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    assert!(log.contains("several inputs define `k`"), "{log}");
    ze.assert_violations(&[]);
}

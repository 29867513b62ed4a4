//! Probes of modules, build logs and kernels.

use offload_kernels::{globals, saxpy};
use ze_sys::*;

use super::bench::*;
use super::{Difference, Probe};
use crate::client::*;

probes! { b:
    zeModuleCreate(b.context, b.device, &module_desc(IMPORTER), out(), nil());
    zeModuleCreate(b.context, b.device, &module_desc(b"not SPIR-V at all..."), out(), nil())
        => CRASH, MODULE_BUILD_FAILURE, "the ledger records the crash instead";
    zeModuleCreate(b.context, b.device, &module_desc(&saxpy::SPIRV[..100]), out(), nil())
        => SUCCESS, MODULE_BUILD_FAILURE, "cut elsewhere, it ends the process";
    zeModuleCreate(b.context, b.device, &module_desc(&[]), out(), nil())
        => CRASH, INVALID_SIZE, "it is the specification's code";
    zeModuleCreate(b.context, b.device, &native_desc(b"not a binary at all."), out(), nil());
    zeModuleCreate(b.context, b.device, &native_desc(saxpy::SPIRV), out(), nil());
    zeModuleCreate(b.context, b.device, &ze_module_desc_t { format: ze_module_format_t(2), ..module_desc(IMPORTER) }, out(), nil());
    zeModuleCreate(b.context, b.device, &ze_module_desc_t { pInputModule: nil(), ..module_desc(IMPORTER) }, out(), nil());
    zeModuleCreate(b.context, b.device, &with_constant(7), out(), nil());
    zeModuleCreate(b.context, b.device, &with_constant(8), out(), nil());
    zeModuleCreate(b.context, b.device, &module_desc(IMPORTER), nil(), nil());
    zeModuleCreate(b.context, b.device, nil(), out(), nil());
    zeModuleCreate(b.context, nil(), &module_desc(IMPORTER), out(), nil());
    zeModuleCreate(nil(), b.device, &module_desc(IMPORTER), out(), nil());
    zeModuleDestroy(b.module(IMPORTER));
    zeModuleDestroy(nil());
    zeModuleDynamicLink(1, at(b.saxpy()), nil());
    zeModuleDynamicLink(1, at(b.module(IMPORTER)), nil());
    zeModuleDynamicLink(1, nil(), nil());
    zeModuleGetGlobalPointer(b.module(globals::SPIRV), c"nothing".as_ptr(), out(), out());
    zeModuleGetGlobalPointer(b.saxpy(), c"saxpy".as_ptr(), out(), out());
    zeModuleGetGlobalPointer(b.saxpy(), nil(), out(), out());
    zeModuleGetGlobalPointer(nil(), c"nothing".as_ptr(), out(), out());
    zeModuleGetKernelNames(b.saxpy(), out(), nil());
    zeModuleGetKernelNames(b.saxpy(), nil(), nil());
    zeModuleGetKernelNames(nil(), out(), nil());
    zeModuleGetNativeBinary(b.saxpy(), out(), nil());
    zeModuleGetNativeBinary(b.saxpy(), nil(), nil());
    zeModuleGetNativeBinary(nil(), out(), nil());
    zeModuleBuildLogGetString(b.log(), out(), nil());
    zeModuleBuildLogGetString(b.log(), nil(), nil());
    zeModuleBuildLogGetString(nil(), out(), nil());
    zeModuleBuildLogDestroy(b.log());
    zeModuleBuildLogDestroy(nil());

    zeKernelCreate(b.saxpy(), &kernel_desc(c"saxpy", 0), out());
    zeKernelCreate(b.saxpy(), &kernel_desc(c"daxpy", 0), out());
    zeKernelCreate(b.saxpy(), &kernel_desc(c"", 0), out());
    zeKernelCreate(b.saxpy(), &kernel_desc(c"saxpy", 4), out());
    zeKernelCreate(b.module(IMPORTER), &kernel_desc(c"call_twice", 0), out());
    zeKernelCreate(b.saxpy(), &ze_kernel_desc_t { pKernelName: nil(), ..kernel_desc(c"", 0) }, out());
    zeKernelCreate(b.saxpy(), &kernel_desc(c"saxpy", 0), nil());
    zeKernelCreate(b.saxpy(), nil(), out());
    zeKernelCreate(nil(), &kernel_desc(c"saxpy", 0), out());
    zeKernelDestroy(b.bare_kernel());
    zeKernelDestroy(nil());
    zeKernelGetProperties(b.bare_kernel(), &mut typed!(ze_kernel_properties_t, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES));
    zeKernelGetProperties(b.bare_kernel(), nil());
    zeKernelGetProperties(nil(), out());

    // Saxpy takes a float, two pointers and a length.
    zeKernelSetArgumentValue(b.bare_kernel(), 0, 4, any(1_f32));
    zeKernelSetArgumentValue(b.bare_kernel(), 0, 8, any(1_f64))
        => SUCCESS, INVALID_ARGUMENT, "the kernel would get part of the value";
    zeKernelSetArgumentValue(b.bare_kernel(), 0, 2, any(1_u16))
        => SUCCESS, INVALID_ARGUMENT, "the kernel would get more than the value";
    zeKernelSetArgumentValue(b.bare_kernel(), 0, 0, any(1_f32));
    zeKernelSetArgumentValue(b.bare_kernel(), 0, 4, nil())
        => SUCCESS, INVALID_ARGUMENT, "only a pointer can do without a value";
    zeKernelSetArgumentValue(b.bare_kernel(), 1, 8, any(b.memory()));
    zeKernelSetArgumentValue(b.bare_kernel(), 1, 8, any(b.memory().wrapping_byte_add(60)));
    zeKernelSetArgumentValue(b.bare_kernel(), 1, 8, any(b.memory().wrapping_byte_add(64)));
    zeKernelSetArgumentValue(b.bare_kernel(), 1, 8, any(b.imported()));
    zeKernelSetArgumentValue(b.bare_kernel(), 1, 8, any(plain()));
    zeKernelSetArgumentValue(b.bare_kernel(), 1, 8, any(wild()));
    zeKernelSetArgumentValue(b.bare_kernel(), 1, 8, any(0_u64));
    zeKernelSetArgumentValue(b.bare_kernel(), 1, 8, nil());
    zeKernelSetArgumentValue(b.bare_kernel(), 1, 4, any(b.memory()))
        => SUCCESS, INVALID_ARGUMENT, "the driver reads eight bytes all the same";
    zeKernelSetArgumentValue(b.bare_kernel(), 4, 4, any(1_u32));
    zeKernelSetArgumentValue(b.bare_kernel(), u32::MAX, 4, any(1_u32));
    zeKernelSetArgumentValue(nil(), 0, 4, any(1_f32));
    zeKernelSetGroupSize(b.bare_kernel(), 8, 4, 2);
    zeKernelSetGroupSize(b.bare_kernel(), 0, 1, 1);
    zeKernelSetGroupSize(b.bare_kernel(), 1, 1, 0);
    zeKernelSetGroupSize(b.bare_kernel(), 64, 64, 1);
    zeKernelSetGroupSize(b.bare_kernel(), u32::MAX, 1, 1);
    zeKernelSetGroupSize(b.try_kernel(b.module(CONSTANT), "store_constant").1, 16, 1, 1);
    zeKernelSetGroupSize(nil(), 1, 1, 1);
    zeKernelSuggestGroupSize(b.bare_kernel(), 96, 10, 1, out(), out(), out());
    zeKernelSuggestGroupSize(b.bare_kernel(), u32::MAX, u32::MAX, u32::MAX, out(), out(), out());
    zeKernelSuggestGroupSize(b.bare_kernel(), 0, 1, 1, out(), out(), out())
        => SUCCESS, INVALID_GLOBAL_WIDTH_DIMENSION, "no group size is right for an empty grid";
    zeKernelSuggestGroupSize(b.bare_kernel(), 1, 1, 1, out(), nil(), out());
    zeKernelSuggestGroupSize(nil(), 1, 1, 1, out(), out(), out());
    zeKernelSuggestMaxCooperativeGroupCount(b.bare_kernel(), out());
    zeKernelSuggestMaxCooperativeGroupCount(b.try_kernel(b.saxpy(), "saxpy").1, out());
    zeKernelSuggestMaxCooperativeGroupCount(b.bare_kernel(), nil());
    zeKernelSuggestMaxCooperativeGroupCount(nil(), out());
}

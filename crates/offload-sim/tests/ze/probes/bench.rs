//! What probes are made of. They share a context and a module, and nothing is ever destroyed.

use std::cell::OnceCell;
use std::ffi::{CStr, c_void};
use std::mem;
use std::ops::Deref;
use std::path::Path;
use std::ptr::{self, null_mut};

use offload_kernels::saxpy;
use ze_sys::*;

use crate::client::*;

pub const IMPORTER: &[u8] = include_bytes!("../../../../ze/tests/fixtures/importer.spv");
pub const CONSTANT: &[u8] = include_bytes!("../../../../ze/tests/fixtures/constant.spv");

pub struct Bench {
    client: Client,
    pub device: ze_device_handle_t,
    pub extension: Extension,
    saxpy: OnceCell<ze_module_handle_t>,
}

/// The functions of `zex_driver.h` and `ze_loader.h`, which the bindings lack.
pub struct Extension {
    pub api: ExtensionApi,
}

#[allow(non_snake_case)]
#[repr(C)]
pub struct ExtensionApi {
    pub zexDriverImportExternalPointer:
        Option<unsafe extern "C" fn(ze_driver_handle_t, Address, usize) -> Status>,
    pub zexDriverReleaseImportedPointer:
        Option<unsafe extern "C" fn(ze_driver_handle_t, Address) -> Status>,
    pub zelLoaderTranslateHandle:
        Option<unsafe extern "C" fn(u32, Address, *mut Address) -> Status>,
}

impl Deref for Bench {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Bench {
    /// Starts the loader, or the simulator, at `path`.
    pub fn new(path: &Path) -> Self {
        let library = open(path);
        ok!(library, zeInit(0));
        let driver = list!(library, zeDriverGet(), null_mut())[0];
        let client = Client::new(library, driver);
        let find = |name: &CStr| -> Address {
            get!(
                client,
                zeDriverGetExtensionFunctionAddress(driver, name.as_ptr())
            )
        };
        // SAFETY: the library is open for good, and has the function.
        let translate = unsafe {
            *libloading::Library::new(path)
                .unwrap()
                .get(b"zelLoaderTranslateHandle")
                .unwrap()
        };
        let functions = [
            find(c"zexDriverImportExternalPointer"),
            find(c"zexDriverReleaseImportedPointer"),
            translate,
        ];
        // SAFETY: the fields are in this order, with the signatures that their headers give.
        let api = unsafe { mem::transmute::<[Address; 3], ExtensionApi>(functions) };
        Self {
            device: client.devices[0],
            client,
            extension: Extension { api },
            saxpy: OnceCell::new(),
        }
    }

    pub fn use_native_binary(&self, binary: &[u8]) {
        self.saxpy
            .set(get_module(self.build(&native_desc(binary))))
            .unwrap();
    }

    pub fn saxpy(&self) -> ze_module_handle_t {
        *self.saxpy.get_or_init(|| self.module(saxpy::SPIRV))
    }

    /// A saxpy kernel with a group size and no arguments.
    pub fn bare_kernel(&self) -> ze_kernel_handle_t {
        self.kernel(self.saxpy(), "saxpy")
    }

    pub fn ready_kernel(&self) -> ze_kernel_handle_t {
        let kernel = self.bare_kernel();
        self.set(kernel, 0, 1_f32);
        self.set(kernel, 1, self.memory());
        self.set(kernel, 2, self.memory());
        self.set(kernel, 3, 0_u32);
        kernel
    }

    pub fn list(&self) -> List {
        self.immediate(0)
    }

    pub fn closed(&self) -> List {
        let list = self.regular();
        ok!(self, zeCommandListClose(list));
        list
    }

    /// 64 bytes of device memory.
    pub fn memory(&self) -> Address {
        self.device_memory(64)
    }

    pub fn shared(&self) -> Address {
        get!(
            self,
            zeMemAllocShared(
                self.context,
                &device_desc(),
                &host_desc(),
                64,
                0,
                self.device
            )
        )
    }

    /// The first 64 of 128 bytes of the process's own memory.
    pub fn imported(&self) -> Address {
        let address = any([0_u64; 16]);
        ok!(
            self.extension,
            zexDriverImportExternalPointer(self.driver, address, 64)
        );
        address
    }

    pub fn log(&self) -> ze_module_build_log_handle_t {
        get!(self, zeModuleDynamicLink(1, at(self.saxpy())))
    }

    /// Device memory of another context.
    pub fn theirs(&self) -> Address {
        get!(
            self,
            zeMemAllocDevice(self.another_context(), &device_desc(), 64, 0, self.device)
        )
    }
}

/// A null handle or pointer.
pub fn nil<T>() -> *mut T {
    null_mut()
}

/// A zeroed place for a result.
pub fn out<T: Default>() -> *mut T {
    at(T::default())
}

/// The address of a copy of `value`.
pub fn at<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// As [`at`], for a parameter with no type.
pub fn any<T>(value: T) -> *mut c_void {
    at(value).cast()
}

/// 64 bytes that the driver knows nothing about.
pub fn plain() -> Address {
    any([0_u64; 8])
}

/// An address at which nothing is mapped.
pub fn wild() -> Address {
    ptr::without_provenance_mut(0x1000)
}

pub fn groups(x: u32) -> *mut ze_group_count_t {
    at(ze_group_count_t {
        groupCountX: x,
        groupCountY: 1,
        groupCountZ: 1,
    })
}

pub fn native_desc(binary: &[u8]) -> ze_module_desc_t {
    ze_module_desc_t {
        format: ze_module_format_t::ZE_MODULE_FORMAT_NATIVE,
        ..module_desc(binary)
    }
}

/// [`CONSTANT`], with a value for the specialization constant `id`.
pub fn with_constant(id: u32) -> ze_module_desc_t {
    let constants = ze_module_constants_t {
        numConstants: 1,
        pConstantIds: at(id),
        pConstantValues: at(any(1_u64).cast_const()),
    };
    ze_module_desc_t {
        pConstants: at(constants),
        ..module_desc(CONSTANT)
    }
}

pub fn kernel_desc(name: &CStr, flags: u32) -> ze_kernel_desc_t {
    typed!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr(), flags: flags)
}

pub fn context_desc(flags: u32) -> ze_context_desc_t {
    typed!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC, flags: flags)
}

pub fn list_desc(ordinal: u32, flags: u32) -> ze_command_list_desc_t {
    typed!(ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, commandQueueGroupOrdinal: ordinal, flags: flags)
}

pub fn fence_desc(flags: u32) -> ze_fence_desc_t {
    typed!(ze_fence_desc_t, ZE_STRUCTURE_TYPE_FENCE_DESC, flags: flags)
}

pub fn pool_desc(count: u32, flags: u32) -> ze_event_pool_desc_t {
    typed!(ze_event_pool_desc_t, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, count: count, flags: flags)
}

//! What the type system promises.

use offload::*;

#[test]
fn unsound_programs_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/rejected/*.rs");
}

/// Compiles only if every type can cross threads.
macro_rules! assert_send_and_sync {
    ($($type:ty),* $(,)?) => {
        const _: () = {
            const fn check<T: Send + Sync>() {}
            $(check::<$type>();)*
        };
    };
}

/// An argument can only be sent. Its documentation has the test that it cannot be shared.
const _: () = {
    const fn check<T: Send>() {}
    check::<Argument>();
};

type Saxpy = (f32, In<f32>, InOut<f32>, u32);

assert_send_and_sync!(
    AnyContext,
    Arithmetic,
    Backend,
    Capabilities,
    ErrorKind,
    Info,
    Limits,
    MemoryKind,
    Ownership,
    Releaser,
    Side,
    host::Items<f32>,
    AnyQueue,
    Buffer<f32>,
    Device,
    DeviceInfo,
    Error,
    Event,
    Fence,
    FenceFuture,
    AllocationInfo,
    Download<f32>,
    Frozen<f32>,
    dlpack::Tensor,
    cuda::ImportedEvent,
    Graph,
    Recording,
    HostBuffer<f32>,
    HostGlobal,
    HostKernel,
    Image,
    Kernel,
    Kernel<Saxpy>,
    KernelName<Saxpy>,
    Launch,
    MemoryUsage,
    Module,
    PoolStats,
    Queue,
    RegisterError<f32>,
    Unavailable,
    View<f32>,
    ViewMut<f32>,
);

assert_send_and_sync!(
    cpu::Context,
    cpu::Device,
    cpu::Event,
    cpu::Kernel<Saxpy>,
    cpu::Module,
    cpu::Queue
);

assert_send_and_sync!(
    cuda::Context,
    cuda::Copy2d,
    cuda::Device,
    cuda::Linked,
    cuda::Linker,
    cuda::Version,
    cuda::Driver,
    cuda::Event,
    cuda::Function<Saxpy>,
    cuda::Module,
    cuda::Stream,
);

assert_send_and_sync!(
    hsa::Context,
    hsa::Agent,
    hsa::Event,
    hsa::Executable,
    hsa::Isa,
    hsa::Kernel<Saxpy>,
    hsa::MemoryPool,
    hsa::PoolKind,
    hsa::Queue,
    hsa::Runtime
);

assert_send_and_sync!(
    ze::Context,
    ze::Device,
    ze::Driver,
    ze::Engine,
    ze::Event,
    ze::ModuleDesc,
    ze::Priority,
    ze::Kernel<Saxpy>,
    ze::Loader,
    ze::Module,
    ze::Queue
);

#[test]
fn success_costs_no_more_than_a_pointer() {
    assert_eq!(size_of::<Result<()>>(), size_of::<usize>());
}

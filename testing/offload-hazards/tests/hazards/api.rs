//! One set of names for each backend's crate and for `offload`.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use offload::bytemuck::Pod;
use offload::{
    AnyContext, AnyQueue, Args, Buffer, DeviceInfo, Fence, Image, KernelName, Launch, Limits,
    Recordable, Result, Signature, cpu, cuda, hsa, ze,
};

pub trait Handle: Debug + Send + Sync + 'static {}

impl<T: Debug + Send + Sync + 'static> Handle for T {}

pub trait Api: 'static {
    type Device: Handle + Clone;
    type Context: Handle + Clone;
    type Queue: Handle + Deref<Target = AnyQueue>;
    type Module: Handle;
    type Kernel<S: Signature>: Handle + Recordable<S>;
    type Event: Handle;

    /// The driver functions that the backend calls.
    const FUNCTIONS: &[&str];

    /// The devices of the driver at `library`, which the CPU ignores.
    fn devices(library: &Path) -> Result<Vec<Self::Device>>;
    fn info(device: &Self::Device) -> &'static DeviceInfo;
    fn context(device: &Self::Device) -> Result<Self::Context>;
    fn create_context(device: &Self::Device) -> Result<Self::Context>;
    fn any(context: &Self::Context) -> &AnyContext;
    fn queue(context: &Self::Context) -> Result<Self::Queue>;
    fn load(context: &Self::Context, image: Image<'_>) -> Result<Self::Module>;
    fn kernel<S: Signature>(
        module: &Self::Module,
        name: KernelName<'_, S>,
    ) -> Result<Self::Kernel<S>>;
    fn global<T: Pod>(module: &Self::Module, name: &str) -> Result<Buffer<T>>;
    fn log(module: &Self::Module) -> &str;
    fn limits<S: Signature>(kernel: &Self::Kernel<S>) -> Limits;
    /// The suggested group size, and how many such groups run at once.
    fn occupancy<S: Signature>(kernel: &Self::Kernel<S>) -> Result<(u32, u32)>;
    /// The tests give our kernels only what their comments ask for, or launches that are refused.
    fn launch<S: Signature>(
        queue: &Self::Queue,
        kernel: &Self::Kernel<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()>;
    fn event(queue: &Self::Queue) -> Result<Self::Event>;
    fn fence(event: &Self::Event) -> &Fence;
    fn duration(earlier: &Self::Event, later: &Self::Event) -> Result<Duration>;
    fn close_context(context: Self::Context) -> Result<()>;
    fn close_queue(queue: Self::Queue) -> Result<()>;
    fn close_module(module: Self::Module) -> Result<()>;
}

/// The methods that every crate spells alike.
macro_rules! same_everywhere {
    () => {
        fn queue(context: &Self::Context) -> Result<Self::Queue> {
            context.queue()
        }
        fn kernel<S: Signature>(
            module: &Self::Module,
            name: KernelName<'_, S>,
        ) -> Result<Self::Kernel<S>> {
            module.kernel(name)
        }
        fn global<T: Pod>(module: &Self::Module, name: &str) -> Result<Buffer<T>> {
            module.global(name)
        }
        fn log(module: &Self::Module) -> &str {
            module.log()
        }
        fn limits<S: Signature>(kernel: &Self::Kernel<S>) -> Limits {
            *kernel.limits()
        }
        fn occupancy<S: Signature>(kernel: &Self::Kernel<S>) -> Result<(u32, u32)> {
            let size = kernel.suggested_group_size(0)?;
            Ok((size, kernel.max_active_groups(size, 0)?))
        }
        fn launch<S: Signature>(
            queue: &Self::Queue,
            kernel: &Self::Kernel<S>,
            launch: Launch,
            args: impl Args<S>,
        ) -> Result<()> {
            // SAFETY: see the trait.
            unsafe { queue.launch(kernel, launch, args) }
        }
        fn event(queue: &Self::Queue) -> Result<Self::Event> {
            queue.event()
        }
        fn fence(event: &Self::Event) -> &Fence {
            event.fence()
        }
        fn duration(earlier: &Self::Event, later: &Self::Event) -> Result<Duration> {
            later.duration_since(earlier)
        }
        fn close_context(context: Self::Context) -> Result<()> {
            context.close()
        }
        fn close_queue(queue: Self::Queue) -> Result<()> {
            queue.close()
        }
        fn close_module(module: Self::Module) -> Result<()> {
            module.close()
        }
    };
}

macro_rules! backend {
    ($name:ident: $krate:ident::{$Device:ident, $Queue:ident, $Module:ident, $Kernel:ident}, $($rest:item)*) => {
        pub struct $name;

        impl Api for $name {
            type Device = $krate::$Device;
            type Context = $krate::Context;
            type Queue = $krate::$Queue;
            type Module = $krate::$Module;
            type Kernel<S: Signature> = $krate::$Kernel<S>;
            type Event = $krate::Event;

            fn info(device: &Self::Device) -> &'static DeviceInfo {
                device.info()
            }
            fn context(device: &Self::Device) -> Result<Self::Context> {
                device.context()
            }
            fn create_context(device: &Self::Device) -> Result<Self::Context> {
                device.create_context()
            }
            fn any(context: &Self::Context) -> &AnyContext {
                context
            }
            same_everywhere!();
            $($rest)*
        }
    };
}

macro_rules! gpu_backend {
    ($name:ident: $krate:ident::{$Driver:ident, $($types:tt)*}) => {
        backend! {
            $name: $krate::{$($types)*},
            const FUNCTIONS: &[&str] = $krate::$Driver::FUNCTIONS;

            fn devices(library: &Path) -> Result<Vec<Self::Device>> {
                // SAFETY: the tests open simulators, and files that hold no code of their own.
                Ok(unsafe { $krate::$Driver::open(library) }?.devices().collect())
            }

            fn load(context: &Self::Context, image: Image<'_>) -> Result<Self::Module> {
                // SAFETY: a simulator runs no code from the image.
                unsafe { context.load(image.gpu()) }
            }
        }
    };
}

gpu_backend!(Cuda: cuda::{Driver, Device, Stream, Module, Function});
gpu_backend!(Hsa: hsa::{Runtime, Agent, Queue, Executable, Kernel});
gpu_backend!(Ze: ze::{Loader, Device, Queue, Module, Kernel});

backend! {
    Cpu: cpu::{Device, Queue, Module, Kernel},
    const FUNCTIONS: &[&str] = &[];

    fn devices(_: &Path) -> Result<Vec<Self::Device>> {
        Ok(vec![cpu::Device::host(); 2])
    }

    fn load(context: &Self::Context, image: Image<'_>) -> Result<Self::Module> {
        context.load(image)
    }
}

/// A backend, used through `offload`.
pub struct Through<Backend>(PhantomData<Backend>);

impl<B: Api> Api for Through<B>
where
    offload::Device: From<B::Device> + From<B::Context>,
{
    type Device = (B::Device, offload::Device);
    type Context = offload::Device;
    type Queue = offload::Queue;
    type Module = offload::Module;
    type Kernel<S: Signature> = offload::Kernel<S>;
    type Event = offload::Event;

    const FUNCTIONS: &[&str] = B::FUNCTIONS;

    fn devices(library: &Path) -> Result<Vec<Self::Device>> {
        Ok(B::devices(library)?
            .into_iter()
            .map(|device| (device.clone(), device.into()))
            .collect())
    }
    fn info((_, device): &Self::Device) -> &'static DeviceInfo {
        device.info()
    }
    fn context((device, _): &Self::Device) -> Result<Self::Context> {
        let device = offload::Device::from(device.clone());
        device.context()?;
        Ok(device)
    }
    fn create_context((device, _): &Self::Device) -> Result<Self::Context> {
        B::create_context(device).map(Into::into)
    }
    fn any(context: &Self::Context) -> &AnyContext {
        context.context().expect("the context was made above")
    }
    fn load(context: &Self::Context, image: Image<'_>) -> Result<Self::Module> {
        // SAFETY: the host kernels are our own, and a simulator runs no code from the image.
        unsafe { context.load(image) }
    }
    same_everywhere!();
}

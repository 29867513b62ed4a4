//! Launches whose groups run at the same time: all of them, or each cluster of them.

use std::{array, ptr};

use cuda_sys::{CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig, CUstream};
use offload_core::backend::{ErrorExt, Shape};

use crate::{Args, Device, Error, ErrorKind, Function, Launch, Result, Signature, Stream, Version};

/// The first driver that knows of clusters.
pub(crate) const CLUSTERS_SINCE: Version = Version {
    major: 11,
    minor: 8,
};

impl Device {
    /// Whether [`Stream::launch_cooperative`] works.
    pub fn supports_cooperative_launch(self) -> bool {
        self.record.cooperative_launch && self.driver.as_raw().cuLaunchCooperativeKernel.is_some()
    }

    /// Whether [`Stream::launch_in_clusters`] works. It needs compute capability 9.0 and CUDA 11.8.
    pub fn supports_clusters(self) -> bool {
        let api = self.driver.as_raw();
        self.record.cluster_launch
            && api.cuLaunchKernelEx.is_some()
            && api.cuOccupancyMaxPotentialClusterSize.is_some()
    }

    fn check_cooperative_launch(self) -> Result<()> {
        if self.record.cooperative_launch {
            return Ok(());
        }
        let message = format!("{} has no cooperative launches", self.info());
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn check_clusters(self) -> Result<()> {
        let message = match self.driver.version() {
            version if version < CLUSTERS_SINCE => {
                format!("clusters need CUDA {CLUSTERS_SINCE}, but the driver is for {version}")
            }
            _ if !self.record.cluster_launch => format!(
                "clusters need compute capability 9.0, but {} is {}",
                self.info(),
                self.info().architecture
            ),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

impl<S: Signature> Function<S> {
    /// The most groups that a cooperative launch can have, with groups of that size and that much
    /// dynamic shared memory.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the device has no cooperative launches. Otherwise as
    /// [`max_active_groups`](Self::max_active_groups).
    pub fn max_cooperative_groups(&self, group_size: u32, shared_bytes: usize) -> Result<u32> {
        let device = self.0.module().context.device;
        device.check_cooperative_launch()?;
        let each = self.max_active_groups(group_size, shared_bytes)?;
        Ok(each.saturating_mul(device.info().compute_units))
    }

    /// The most groups that a cluster can have, with groups of that size and that much dynamic
    /// shared memory.
    ///
    /// Calls `cuOccupancyMaxPotentialClusterSize`.
    ///
    /// # Errors
    ///
    /// `Unsupported` without [clusters](Device::supports_clusters). Otherwise as
    /// [`max_active_groups`](Self::max_active_groups).
    #[doc(alias = "cuOccupancyMaxPotentialClusterSize")]
    pub fn max_cluster_size(&self, group_size: u32, shared_bytes: usize) -> Result<u32> {
        let context = &*self.0.module().context;
        context.device.check_clusters()?;
        let mut shape = self.0.check_query(group_size, shared_bytes)?;
        shape.groups[0] = context.device.info().compute_units;
        self.0.raw().prepare_query(context, shape.shared_bytes)?;
        let (mut size, config) = (0, configuration(shape, ptr::null_mut()));
        // SAFETY: the function is live, and the pointers are valid.
        unsafe {
            call!(
                context,
                cuOccupancyMaxPotentialClusterSize(&mut size, self.as_raw(), &config)
            )
        }?;
        Ok(size.cast_unsigned())
    }
}

impl Stream {
    /// Queues a kernel whose groups all run at once, so that the whole grid can synchronize.
    ///
    /// Calls `cuLaunchCooperativeKernel`.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the device has no cooperative launches, and `TooLarge` for more groups than
    /// [`Function::max_cooperative_groups`]. Otherwise as [`launch`](Self::launch).
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[doc(alias = "cuLaunchCooperativeKernel")]
    pub unsafe fn launch_cooperative<S: Signature>(
        &self,
        function: &Function<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        self.context().device().check_cooperative_launch()?;
        self.queue
            .launch_with(&function.0, launch, args, |commands, dispatch| {
                let (context, stream, params) = function.0.raw().prepare(commands, dispatch)?;
                let Shape {
                    groups: [gx, gy, gz],
                    group_size: [x, y, z],
                    shared_bytes: shared,
                } = dispatch.shape;
                let raw = function.as_raw();
                // SAFETY: `params` fit the kernel, which is of this context. The caller vouches for
                // what it does.
                unsafe {
                    call!(
                        context,
                        cuLaunchCooperativeKernel(raw, gx, gy, gz, x, y, z, shared, stream, params)
                    )
                }
            })
            .map_err(|error| match error.kind() {
                ErrorKind::TooLarge => error.explained(
                    ErrorKind::TooLarge,
                    "the grid has more groups than `max_cooperative_groups`",
                ),
                _ => error,
            })
    }

    /// Queues a kernel whose groups form clusters of `cluster` groups, in one to three dimensions.
    /// A cluster's groups run at once, and can reach each other's shared memory.
    ///
    /// Calls `cuLaunchKernelEx`.
    ///
    /// # Errors
    ///
    /// - `Unsupported` without [clusters](Device::supports_clusters).
    /// - `InvalidInput` unless the grid is a whole number of clusters.
    /// - `Driver` for a cluster of more than [`Function::max_cluster_size`] groups.
    /// - As [`launch`](Self::launch).
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[doc(alias = "cuLaunchKernelEx")]
    pub unsafe fn launch_in_clusters<S: Signature, const N: usize>(
        &self,
        function: &Function<S>,
        launch: Launch,
        cluster: [u32; N],
        args: impl Args<S>,
    ) -> Result<()> {
        const { assert!(1 <= N && N <= 3, "a cluster has one to three dimensions") };
        self.context().device().check_clusters()?;
        if cluster.contains(&0) {
            let message = format!("a cluster of {cluster:?} groups is empty");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let cluster: [u32; 3] = array::from_fn(|axis| cluster.get(axis).copied().unwrap_or(1));
        let mut attribute = cluster_attribute(cluster);
        self.queue
            .launch_with(&function.0, launch, args, |commands, dispatch| {
                check_whole_clusters(dispatch.shape.groups, cluster)?;
                let (context, stream, params) = function.0.raw().prepare(commands, dispatch)?;
                let config = CUlaunchConfig {
                    attrs: &mut attribute,
                    numAttrs: 1,
                    ..configuration(dispatch.shape, stream)
                };
                // SAFETY: the configuration has its one attribute, and `params` fit the kernel,
                // which is of this context. The caller vouches for what it does.
                unsafe {
                    call!(
                        context,
                        cuLaunchKernelEx(&config, function.as_raw(), params, ptr::null_mut())
                    )
                }
            })
    }
}

fn check_whole_clusters(groups: [u32; 3], cluster: [u32; 3]) -> Result<()> {
    if (0..3).all(|axis| groups[axis].is_multiple_of(cluster[axis])) {
        return Ok(());
    }
    let message = format!("{groups:?} groups are not a whole number of clusters of {cluster:?}");
    Err(Error::new(ErrorKind::InvalidInput, message))
}

fn cluster_attribute([x, y, z]: [u32; 3]) -> CUlaunchAttribute {
    let mut attribute = CUlaunchAttribute {
        id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        ..CUlaunchAttribute::default()
    };
    attribute.value.clusterDim.x = x;
    attribute.value.clusterDim.y = y;
    attribute.value.clusterDim.z = z;
    attribute
}

fn configuration(shape: Shape, stream: CUstream) -> CUlaunchConfig {
    CUlaunchConfig {
        gridDimX: shape.groups[0],
        gridDimY: shape.groups[1],
        gridDimZ: shape.groups[2],
        blockDimX: shape.group_size[0],
        blockDimY: shape.group_size[1],
        blockDimZ: shape.group_size[2],
        sharedMemBytes: shape.shared_bytes,
        hStream: stream,
        attrs: ptr::null_mut(),
        numAttrs: 0,
    }
}

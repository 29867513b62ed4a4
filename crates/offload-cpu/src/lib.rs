//! The host processor as an offload device.

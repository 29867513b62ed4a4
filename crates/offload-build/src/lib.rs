//! Builds one C kernel source for every offload device, from build.rs.

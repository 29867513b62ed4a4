//! Every reader, on the images that `tests/fixtures/regenerate.sh` builds with real compilers.

mod amdgpu;
mod bundle;
mod cuda_binaries;
mod damage;
mod declarations;
mod fixture;
mod ptx;
mod spirv;
mod spirv_forms;
mod writers;

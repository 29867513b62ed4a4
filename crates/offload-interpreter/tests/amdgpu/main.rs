//! The AMDGPU interpreter, on code that clang compiles.
#![cfg(target_os = "linux")]

mod calls;
mod controls;
mod expressions;
mod faults;
mod instructions;
mod loading;
mod rig;
mod sanitizer;

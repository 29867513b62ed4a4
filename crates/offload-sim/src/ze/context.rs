//! Contexts.

use ze_sys::*;

use super::device::{self, Device};
use super::driver;
use super::pointers::{Array, Count, In, Out};
use super::status::{INVALID_ARGUMENT, Result, known, violation};
use crate::engine::{Handle, Object, State};
use crate::{ViolationKind, kind};

exports! {
    0 fn zeContextCreate(driver: Handle, desc: In<ze_context_desc_t>, out: Out<Handle>) =
        |call| create(call, driver, &desc, &[], &out);
    1 fn zeContextCreateEx(driver: Handle, desc: In<ze_context_desc_t>, count: Count, devices: Array<Handle>, out: Out<Handle>) =
        |call| create(call, driver, &desc, &devices.get(count)?, &out);
    0 fn zeContextDestroy(context: Handle) = |call| {
        call.object_to_destroy::<Context>(context)?;
        call.destroy(context);
        Ok(())
    }, else |state| state.destructor_failed(context);
    0 fn zeContextGetStatus(context: Handle) = |call| {
        let devices = call.object::<Context>(context)?.devices.clone();
        devices.into_iter().try_for_each(|device| device.alive(call))
    };
}

pub(super) struct Context {
    pub driver: usize,
    pub devices: Vec<Device>,
}

fn create(
    state: &mut State,
    driver: Handle,
    desc: &In<ze_context_desc_t>,
    named: &[Handle],
    out: &Out<Handle>,
) -> Result {
    let driver = driver::resolve(state, driver)?;
    known("flags", desc.descriptor()?.flags, 1)?;
    out.check()?;
    let all: Vec<_> = driver::devices(state, driver).map(Device::root).collect();
    let devices = choose(state, all, named)?;
    let only = devices
        .iter()
        .all(|it| it.index == devices[0].index)
        .then(|| devices[0].index);
    let mut object = Object::new(kind::CONTEXT, Context { driver, devices });
    object.device = only;
    out.set(state.create(object))
}

/// The devices that were named among `all`. Naming none means all.
pub(super) fn choose(state: &mut State, all: Vec<Device>, named: &[Handle]) -> Result<Vec<Device>> {
    match named {
        [] => Ok(all),
        _ => named
            .iter()
            .map(|&device| among(state, &all, device))
            .collect(),
    }
}

fn among(state: &mut State, all: &[Device], handle: Handle) -> Result<Device> {
    let device = device::resolve(state, handle)?;
    if !all.iter().any(|it| it.contains(device)) {
        let what = format!(
            "device {} is not one of this driver or context",
            device.index
        );
        return Err(violation(
            ViolationKind::WrongContext,
            INVALID_ARGUMENT,
            what,
        ));
    }
    Ok(device)
}

/// A device of `context` that has not been lost.
pub(super) fn device(state: &mut State, context: Handle, device: Handle) -> Result<Device> {
    let all = state.object::<Context>(context)?.devices.clone();
    let device = among(state, &all, device)?;
    device.alive(state)?;
    Ok(device)
}

/// Fails unless the `what` that `owner` holds may be used in `context`.
pub(super) fn must_match(context: Handle, owner: Handle, what: &str) -> Result {
    if context == owner {
        return Ok(());
    }
    Err(violation(
        ViolationKind::WrongContext,
        INVALID_ARGUMENT,
        format_args!("the {what} belongs to another context"),
    ))
}

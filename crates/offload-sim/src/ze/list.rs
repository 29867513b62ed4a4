//! Regular and immediate command lists.

use ze_sys::*;

use super::command::{Command, Site};
use super::pointers::{In, Out};
use super::status::{INVALID_ARGUMENT, INVALID_LIST_TYPE, Result, known, misuse, rule};
use super::{context, event, has, order, queue};
use crate::engine::{Call, Clock, Handle, Object, State};
use crate::kind;

/// The minor version that brought in-order lists.
pub(super) const IN_ORDER_SINCE: u32 = 7;

exports! {
    0 fn zeCommandListCreate(context: Handle, device: Handle, desc: In<ze_command_list_desc_t>, out: Out<Handle>) = |call| {
        let desc = desc.descriptor()?;
        known("flags", desc.flags, if has(call, IN_ORDER_SINCE) { 0x1f } else { 7 })?;
        let site = Site::new(call, context, device, desc.commandQueueGroupOrdinal, 0)?;
        let in_order = desc.flags & ze_command_list_flag_t::ZE_COMMAND_LIST_FLAG_IN_ORDER.0 != 0;
        create(call, List { site, in_order, mode: Mode::Open(Vec::new()) }, &out)
    };
    0 fn zeCommandListCreateImmediate(context: Handle, device: Handle, desc: In<ze_command_queue_desc_t>, out: Out<Handle>) = |call| {
        let queue::Options { site, synchronous, in_order } = queue::options(call, context, device, &desc)?;
        create(call, List { site, in_order, mode: Mode::Immediate { synchronous } }, &out)
    };
    0 fn zeCommandListDestroy(list: Handle) alone(list) = |call| {
        call.object_to_destroy::<List>(list)?;
        order::destroy(call, list);
        Ok(())
    }, else |state| state.destructor_failed(list);
    0 fn zeCommandListClose(list: Handle) alone(list) = |call| {
        let List { mode, .. } = call.object(list)?;
        if let Mode::Open(commands) = mode {
            *mode = Mode::Closed(std::mem::take(commands));
        }
        Ok(())
    };
    0 fn zeCommandListReset(list: Handle) alone(list) = |call| {
        if let List { mode: mode @ (Mode::Open(_) | Mode::Closed(_)), .. } = call.object(list)? {
            *mode = Mode::Open(Vec::new());
        }
        call.check_idle(list, &Clock::default());
        Ok(())
    };
    // The specification lets threads share this call, but Intel's changes the list without a lock.
    6 fn zeCommandListHostSynchronize(list: Handle, timeout: u64) alone(list) = |call| {
        let is_immediate = matches!(call.object::<List>(list)?.mode, Mode::Immediate { .. });
        rule(is_immediate, INVALID_ARGUMENT, "only an immediate list can be waited for")?;
        let site = site(call, list)?;
        order::synchronize(call, list, timeout)?;
        site.device.alive(call)
    }, else |state| order::wait_failed(state, list);
}

struct List {
    site: Site,
    in_order: bool,
    mode: Mode,
}

enum Mode {
    Immediate { synchronous: bool },
    Open(Vec<Command>),
    Closed(Vec<Command>),
}

fn create(state: &mut State, list: List, out: &Out<Handle>) -> Result {
    out.check()?;
    let Site {
        context, device, ..
    } = list.site;
    out.set(
        state.create(
            Object::new(kind::COMMAND_LIST, list)
                .on(device.index)
                .child_of(context),
        ),
    )
}

/// Where a list's commands run, unless that device is lost.
pub(super) fn site(state: &mut State, list: Handle) -> Result<Site> {
    let site = state.object::<List>(list)?.site;
    site.device.alive(state)?;
    Ok(site)
}

pub(super) fn append(call: &mut Call, list: Handle, command: Command) -> Result {
    let site = site(call, list)?;
    command.check(call, site)?;
    let List { mode, in_order, .. } = call.object(list)?;
    let is_immediate = matches!(mode, Mode::Immediate { .. });
    let counts = is_immediate && *in_order;
    event::note_append(call, &command, is_immediate, counts)?;
    match call.object(list)? {
        List {
            mode: Mode::Open(commands),
            ..
        } => {
            commands.push(command);
            Ok(())
        }
        List {
            mode: Mode::Closed(_),
            ..
        } => Err(misuse(
            INVALID_ARGUMENT,
            "the list is closed: reset it first",
        )),
        &mut List {
            mode: Mode::Immediate { synchronous },
            in_order,
            ..
        } => {
            order::with(call, list, |state, order| {
                command.submit(state, order, site, in_order, &[list])
            })?;
            order::submitted(call, list, synchronous)
        }
    }
}

/// The commands of a closed list, checked for a queue.
pub(super) struct Recording {
    pub list: Handle,
    pub in_order: bool,
    pub commands: Vec<Command>,
}

pub(super) fn recording(state: &mut State, list: Handle, queue: Site) -> Result<Recording> {
    let &mut List {
        site,
        in_order,
        ref mode,
    } = state.object(list)?;
    let Mode::Closed(commands) = mode else {
        return Err(misuse(
            INVALID_LIST_TYPE,
            "only a regular list that is closed can be executed",
        ));
    };
    let commands = commands.clone();
    context::must_match(queue.context, site.context, "list")?;
    let fits = site.device.contains(queue.device) && site.ordinal == queue.ordinal;
    rule(
        fits,
        INVALID_LIST_TYPE,
        "the list was created for another device or queue group",
    )?;
    commands
        .iter()
        .try_for_each(|command| command.check(state, site))?;
    // The driver may patch a list as it submits it, so the last execution must be over.
    state.check_idle(list, &Clock::default());
    Ok(Recording {
        list,
        in_order,
        commands,
    })
}

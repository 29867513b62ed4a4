//! The logs of builds and links.

use super::pointers::{Capacity, Out, Room};
use crate::engine::{Handle, Object, State};
use crate::kind;

exports! {
    0 fn zeModuleBuildLogGetString(log: Handle, capacity: Capacity<usize>, out: Room<u8>) =
        |call| out.fill(&capacity, &call.object::<Log>(log)?.0);
    0 fn zeModuleBuildLogDestroy(log: Handle) = |call| {
        call.object_to_destroy::<Log>(log)?;
        call.destroy(log);
        Ok(())
    }, else |state| state.destructor_failed(log);
}

/// The text and its final NUL.
struct Log(Vec<u8>);

/// Gives the caller a log, if it asked for one. It must destroy that whether or not the call failed.
pub(super) fn hand_out(state: &mut State, text: &str, out: &Out<Handle>) {
    if out.is_wanted() {
        let log = Log([text.as_bytes(), b"\0"].concat());
        out.set_if_wanted(state.create(Object::new(kind::BUILD_LOG, log)));
    }
}

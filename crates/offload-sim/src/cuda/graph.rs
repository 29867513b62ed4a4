//! Graphs and executable graphs.

use std::sync::Arc;

use super::context::{self, Current};
use super::entry::{Out, Result, require};
use super::stream::{self, Stream};
use crate::engine::{Call, Clock, Handle, Object, Op, State};
use crate::kind;

exports! {
    10000 fn cuGraphDestroy(graph: Handle) = |call| {
        call.object_to_destroy::<Graph>(graph)?;
        call.destroy(graph);
        Ok(())
    }, else |state| state.destructor_failed(graph);
    11040 fn cuGraphInstantiateWithFlags(out: Out<Handle>, graph: Handle, flags: u64) =
        |call| instantiate(call, &out, graph, flags);
    10000 fn cuGraphLaunch(graph: Handle, stream: Handle) = |call| launch(call, graph, stream);
    // The header lets it be destroyed in flight.
    10000 fn cuGraphExecDestroy(graph: Handle) = |call| {
        call.object_to_destroy::<Executable>(graph)?;
        call.destroy(graph);
        Ok(())
    }, else |state| state.destructor_failed(graph);
}

/// Puts one captured command on a stream. It holds bare addresses and handles, as a real node does,
/// so each launch finds out whether they are still valid.
pub(super) type Node = Box<dyn Fn(&mut Call, Stream) -> Result + Send + Sync>;

#[derive(Clone)]
struct Graph {
    context: Current,
    nodes: Arc<[Node]>,
}

#[derive(Clone)]
struct Executable {
    graph: Graph,
    last_launch: Clock,
}

pub(super) fn create(state: &mut State, context: Current, nodes: Vec<Node>) -> Handle {
    let nodes = nodes.into();
    let graph = Object::new(kind::GRAPH, Graph { context, nodes });
    state.create(graph.on(context.device).child_of(context.handle))
}

fn instantiate(state: &mut State, out: &Out<Handle>, graph: Handle, flags: u64) -> Result {
    // Freeing on launch and node priorities change nothing here. Uploading needs another function.
    const HARMLESS_FLAGS: u64 = 1 | 8;
    let context = context::current(state)?;
    out.check()?;
    require(flags & !HARMLESS_FLAGS == 0)?;
    let graph = state.object::<Graph>(graph)?.clone();
    context.must_be(state, Some(graph.context.handle), "graph")?;
    let last_launch = Clock::default();
    let executable = Object::new(kind::EXECUTABLE_GRAPH, Executable { graph, last_launch });
    out.set(state.create(executable.on(context.device).child_of(context.handle)))
}

fn launch(call: &mut Call, handle: Handle, stream: Handle) -> Result {
    let stream = stream::resolve(call, stream)?;
    let Executable { graph, last_launch } = call.object::<Executable>(handle)?.clone();
    let owner = Some(graph.context.handle);
    stream.context.must_be(call, owner, "graph")?;
    stream.submit(call, |state, queue| {
        state.work.push_wait(queue, &last_launch);
        Ok(())
    })?;
    graph.nodes.iter().try_for_each(|node| node(call, stream))?;
    stream.submit(call, |state, queue| {
        let end = state.work.push(queue, Op::Effect(Box::new(|_| {})));
        state.mark_used(handle, end);
        state.object::<Executable>(handle)?.last_launch = state.work.clock(queue);
        Ok(())
    })
}

//! Graphs and executable graphs.

use std::ffi::c_uint;
use std::sync::Arc;

use cuda_sys::{CUDA_KERNEL_NODE_PARAMS_v1, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS};

use super::context::{self, Current};
use super::entry::{INVALID_VALUE, Out, Result, require};
use super::stream::{self, Stream};
use super::{launch, transfer};
use crate::engine::kernels::array;
use crate::engine::{Call, Clock, Handle, Object, Op, State};
use crate::kind;

exports! {
    10000 fn cuGraphCreate(out: Out<Handle>, flags: c_uint) = |call| {
        out.check().and(require(flags == 0))?;
        let context = context::current(call)?;
        out.set(create(call, context, Vec::new()))
    };
    10000 fn cuGraphAddKernelNode(
        out: Out<Handle>, graph: Handle, after: *const Handle, count: usize, launch: *const CUDA_KERNEL_NODE_PARAMS_v1,
    ) = |call| {
        // SAFETY: the API takes `count` dependencies, and a launch whose arguments fit its kernel.
        unsafe {
            let node = launch::node(call, launch.as_ref().ok_or(INVALID_VALUE)?)?;
            add(call, &out, graph, (after, count), node)
        }
    };
    10000 fn cuGraphAddMemcpyNode(
        out: Out<Handle>, graph: Handle, after: *const Handle, count: usize, copy: *const CUDA_MEMCPY3D, context: Handle,
    ) = |call| {
        context::usable(call, context)?;
        // SAFETY: the API takes `count` dependencies, and a description that is null or readable.
        unsafe {
            let node = transfer::copy_node(call, copy.as_ref().ok_or(INVALID_VALUE)?)?;
            add(call, &out, graph, (after, count), node)
        }
    };
    10000 fn cuGraphAddMemsetNode(
        out: Out<Handle>, graph: Handle, after: *const Handle, count: usize, fill: *const CUDA_MEMSET_NODE_PARAMS,
        context: Handle,
    ) = |call| {
        context::usable(call, context)?;
        // SAFETY: the API takes `count` dependencies, and a description that is null or readable.
        unsafe {
            let node = transfer::fill_node(call, fill.as_ref().ok_or(INVALID_VALUE)?)?;
            add(call, &out, graph, (after, count), node)
        }
    };
    10000 fn cuGraphAddChildGraphNode(
        out: Out<Handle>, graph: Handle, after: *const Handle, count: usize, child: Handle,
    ) = |call| {
        let nodes = call.object::<Graph>(child)?.nodes.clone();
        let node: Node = Arc::new(move |call, stream| nodes.iter().try_for_each(|(_, node)| node(call, stream)));
        // SAFETY: the API takes `count` dependencies.
        unsafe { add(call, &out, graph, (after, count), node) }
    };
    10010 fn cuGraphExecKernelNodeSetParams(graph: Handle, node: Handle, launch: *const CUDA_KERNEL_NODE_PARAMS_v1)
        [require(graph != 0)] = |call| {
        // SAFETY: the API takes a launch whose arguments fit its kernel.
        let launch = unsafe { launch::node(call, launch.as_ref().ok_or(INVALID_VALUE)?) }?;
        replace(call, graph, node, launch)
    };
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

/// Puts one command on a stream. It holds bare addresses and handles, as a real node does,
/// so each launch finds out whether they are still valid.
pub(super) type Node = Arc<dyn Fn(&mut Call, Stream) -> Result + Send + Sync>;

#[derive(Clone)]
struct Graph {
    context: Current,
    /// In the order in which they run. A captured node has no handle.
    nodes: Arc<Vec<(Handle, Node)>>,
}

/// It lives as long as the graph that it was added to.
struct NodeHandle;

#[derive(Clone)]
struct Executable {
    graph: Graph,
    last_launch: Clock,
}

pub(super) fn create(state: &mut State, context: Current, nodes: Vec<Node>) -> Handle {
    let nodes = Arc::new(nodes.into_iter().map(|node| (0, node)).collect());
    let graph = Object::new(kind::GRAPH, Graph { context, nodes });
    state.create(graph.on(context.device).child_of(context.handle))
}

/// Puts `node` as early as its dependencies allow, so that a missing one gives wrong data.
///
/// # Safety
///
/// `after` must be null, or point to `count` handles.
unsafe fn add(
    state: &mut State,
    out: &Out<Handle>,
    graph: Handle,
    (after, count): (*const Handle, usize),
    node: Node,
) -> Result {
    out.check().and(require(count == 0 || !after.is_null()))?;
    let nodes = &state.object::<Graph>(graph)?.nodes;
    let mut place = 0;
    // SAFETY: by the contract.
    for &earlier in unsafe { array(after, count) } {
        let found = nodes
            .iter()
            .rposition(|&(handle, _)| handle == earlier && handle != 0);
        place = place.max(found.ok_or(INVALID_VALUE)? + 1);
    }
    let handle = state.create(
        Object::new("graph node", NodeHandle)
            .child_of(graph)
            .internal(),
    );
    Arc::make_mut(&mut state.object::<Graph>(graph)?.nodes).insert(place, (handle, node));
    out.set(handle)
}

/// Only later launches of the executable graph get `new`.
fn replace(state: &mut State, graph: Handle, node: Handle, new: Node) -> Result {
    state.object::<NodeHandle>(node)?;
    let nodes = Arc::make_mut(&mut state.object::<Executable>(graph)?.graph.nodes);
    let found = nodes.iter_mut().find(|(handle, _)| *handle == node);
    found.ok_or(INVALID_VALUE)?.1 = new;
    Ok(())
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
    graph
        .nodes
        .iter()
        .try_for_each(|(_, node)| node(call, stream))?;
    stream.submit(call, |state, queue| {
        let end = state.work.push(queue, Op::Effect(Box::new(|_| {})));
        state.mark_used(handle, end);
        state.object::<Executable>(handle)?.last_launch = state.work.clock(queue);
        Ok(())
    })
}

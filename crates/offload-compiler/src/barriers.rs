//! Decides which of the barriers around phases order anything.
//!
//! A barrier is needed if some memory that the group shares is written on one side of it and used on
//! the other, with no further barrier between.

use std::collections::HashSet;

use crate::cfg::Cfg;
use crate::llvm::{Owner, Value};
use crate::memory::{self, Object};

const QUESTION: &str = "__offload_needs_barrier";

enum Event {
    Barrier(Value),
    Access(Object, bool),
}

/// Each object that is used, and whether that use writes it.
type Uses = HashSet<(Object, bool)>;

/// Answers each barrier's question. `read_only` are the buffers that nothing writes.
pub fn remove_needless(owner: &Owner, cfg: &Cfg, read_only: &[Value]) {
    let is_shared = |object: &Object| match object {
        Object::Buffer(buffer) => !read_only.contains(buffer),
        Object::Shared(_) | Object::Unknown => true,
        Object::Local(_) | Object::StopFlag | Object::Constant => false,
    };
    let events_of = |instruction: Value| {
        let accesses = memory::accesses(instruction)
            .into_iter()
            .flat_map(|access| {
                (access.objects.into_iter().filter(is_shared))
                    .map(move |object| Event::Access(object, access.is_write))
            });
        accesses
            .chain((instruction.called_name() == QUESTION).then_some(Event::Barrier(instruction)))
    };
    let events: Vec<Vec<_>> = (cfg.blocks.iter())
        .map(|block| {
            block
                .instructions()
                .into_iter()
                .flat_map(events_of)
                .collect()
        })
        .collect();

    let mut barriers = Vec::new();
    for (block, events) in events.iter().enumerate() {
        for (position, event) in events.iter().enumerate() {
            if let Event::Barrier(call) = event {
                barriers.push((*call, block, position));
            }
        }
    }
    // Of two that do the same job, the first to be asked goes. So ask those in loops first.
    barriers.sort_by_cached_key(|(call, ..)| !cfg.is_in_loop(*call));
    let mut kept: HashSet<_> = barriers.iter().map(|(call, ..)| *call).collect();
    for &(call, block, position) in &barriers {
        let here = &events[block];
        let before = uses(
            here[..position].iter().rev(),
            block,
            &cfg.predecessors,
            |next| events[next].iter().rev(),
            &kept,
        );
        let after = uses(
            here[position + 1..].iter(),
            block,
            &cfg.successors,
            |next| events[next].iter(),
            &kept,
        );
        let conflict = |(a, a_writes): &(Object, bool), (b, b_writes): &(Object, bool)| {
            (*a_writes || *b_writes) && (a == b || [a, b].contains(&&Object::Unknown))
        };
        if !before
            .iter()
            .any(|earlier| after.iter().any(|later| conflict(earlier, later)))
        {
            kept.remove(&call);
        }
    }
    owner.answer("__offload_has_barriers", (!kept.is_empty()).into());
    for call in owner.calls_of(QUESTION) {
        call.replace_with(call.ty().constant(kept.contains(&call).into(), false));
    }
}

/// What is used from `first` on, along `edges` out of `block`, up to the barriers that are `kept`.
fn uses<'a, Events: Iterator<Item = &'a Event>>(
    first: Events,
    block: usize,
    edges: &[Vec<usize>],
    events_of: impl Fn(usize) -> Events,
    kept: &HashSet<Value>,
) -> Uses {
    let (mut found, mut seen, mut open) = (Uses::new(), HashSet::new(), vec![(first, block)]);
    'paths: while let Some((events, block)) = open.pop() {
        for event in events {
            match event {
                Event::Barrier(call) if kept.contains(call) => continue 'paths,
                Event::Barrier(_) => {}
                Event::Access(object, is_write) => _ = found.insert((*object, *is_write)),
            }
        }
        open.extend(
            edges[block]
                .iter()
                .filter(|next| seen.insert(**next))
                .map(|next| (events_of(*next), *next)),
        );
    }
    found
}

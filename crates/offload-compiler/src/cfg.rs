//! A function's control-flow graph.

use std::collections::HashMap;

use crate::llvm::{Block, Opcode, Value};

/// The reachable blocks, numbered so that each comes after all that dominate it.
pub struct Cfg {
    pub blocks: Vec<Block>,
    pub numbers: HashMap<Block, usize>,
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
}

impl Cfg {
    pub fn new(function: Value) -> Self {
        let all = function.blocks();
        let position: HashMap<_, _> = all.iter().copied().zip(0..).collect();
        let edges = Vec::from_iter(
            all.iter()
                .map(|block| block.successors().map(|to| position[&to]).collect()),
        );
        let blocks = Vec::from_iter(
            reverse_postorder(&edges, 0)
                .into_iter()
                .map(|index| all[index]),
        );
        let numbers: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let successors: Vec<Vec<usize>> = (blocks.iter())
            .map(|block| block.successors().map(|to| numbers[&to]).collect())
            .collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|to| predecessors[*to].push(from));
        }
        Self {
            blocks,
            numbers,
            successors,
            predecessors,
        }
    }

    /// The blocks that can run after `start` and before `stop`.
    pub fn between(&self, start: usize, stop: Option<usize>) -> Vec<usize> {
        let (mut is_seen, mut found, mut open) =
            (vec![false; self.blocks.len()], Vec::new(), vec![start]);
        while let Some(block) = open.pop() {
            for &next in &self.successors[block] {
                if Some(next) != stop && !std::mem::replace(&mut is_seen[next], true) {
                    found.push(next);
                    open.push(next);
                }
            }
        }
        found
    }

    pub fn is_in_loop(&self, instruction: Value) -> bool {
        (self.numbers.get(&instruction.block()))
            .is_some_and(|block| self.between(*block, None).contains(block))
    }

    /// For each block, the first that all its paths to a return go through, if there is one.
    pub fn post_dominators(&self) -> Vec<Option<usize>> {
        let exit = self.blocks.len();
        let returns = |block: &usize| self.blocks[*block].terminator().opcode() == Opcode::RET;
        let mut reversed = self.predecessors.clone();
        reversed.push((0..exit).filter(returns).collect());
        let order = reverse_postorder(&reversed, exit);
        let mut rank = vec![usize::MAX; exit + 1];
        order
            .iter()
            .enumerate()
            .for_each(|(position, block)| rank[*block] = position);

        // The algorithm of Cooper, Harvey and Kennedy, on the reversed graph.
        let mut parents = vec![None; exit + 1];
        parents[exit] = Some(exit);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in &order[1..] {
                let later = self.successors[block]
                    .iter()
                    .copied()
                    .chain(returns(&block).then_some(exit));
                let parent =
                    later
                        .filter(|next| parents[*next].is_some())
                        .reduce(|mut a, mut b| {
                            while a != b {
                                let deeper = if rank[a] > rank[b] { &mut a } else { &mut b };
                                *deeper = parents[*deeper].unwrap_or(exit);
                            }
                            a
                        });
                has_changed |= std::mem::replace(&mut parents[block], parent) != parent;
            }
        }
        parents[..exit]
            .iter()
            .map(|parent| parent.filter(|parent| *parent != exit))
            .collect()
    }
}

fn reverse_postorder(edges: &[Vec<usize>], start: usize) -> Vec<usize> {
    let (mut is_seen, mut order, mut path) = (
        vec![false; edges.len()],
        Vec::new(),
        vec![(start, edges[start].iter())],
    );
    is_seen[start] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.next_back() {
            Some(&next) if !std::mem::replace(&mut is_seen[next], true) => {
                path.push((next, edges[next].iter()))
            }
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

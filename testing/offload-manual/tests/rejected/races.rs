//! Each kind of race that a kernel could otherwise have.

use std::cell::Cell;

use offload::kernel::{Atomics, Chunk, Group, Item, Tile};

type Words = Chunk<u32, 64>;

fn every_item_writes_one_variable(group: &mut Group<64>) {
    let mut total = 0;
    group.each((), |item, ()| total += item.index());
}

fn reads_what_a_neighbour_writes(group: &mut Group<64>, words: &mut Words) {
    group.each(words.per_item(), |item, word| *word = words[item.index() ^ 1]);
}

fn reads_shared_memory_with_no_barrier(group: &mut Group<64>) {
    let mut shared = group.shared::<u32, 64>(|_| 0);
    group.each(shared.atomic(), |_, all| all[0].store(shared[1]));
}

fn reads_a_tile_that_it_writes(group: &mut Group<8, 8>, tile: &mut Tile<u32, 8, 8>) {
    group.each(tile.per_item(), |_, own| *own = tile.get([0; 3]).unwrap());
}

fn two_views_of_one_memory(group: &mut Group<64>, words: &mut Words) {
    group.each((words.per_item(), words.blocks(2)), |_, _| {});
}

fn writes_a_buffer_that_all_groups_read(group: &mut Group<64>, words: &Words) {
    group.each(words.per_item(), |_, word| *word = 0);
}

fn writes_a_value_outside_its_view(group: &mut Group<64>) {
    let mut values = group.map(|_| 0);
    group.each(&mut values, |item, value| *value = values[item]);
}

fn keeps_its_part_for_a_later_phase(group: &mut Group<64>, words: &mut Words) {
    let mut kept = group.map(|_| None::<&u32>);
    group.each((words.per_item(), &mut kept), |_, (word, kept)| *kept = Some(word));
}

fn keeps_a_pointer_to_memory_that_changes(group: &mut Group<64>, words: &Words) {
    group.map(|item| &words[item.index()]);
}

fn keeps_an_atomic(group: &mut Group<64>, counts: &mut Atomics<u32>) {
    let mut kept = group.map(|_| None);
    group.each((counts.atomic(), &mut kept), |_, (all, kept)| *kept = all.first());
}

fn barrier_in_only_some_items(group: &mut Group<64>) {
    group.each((), |item, ()| {
        if item.index() == 0 {
            group.each((), |_, ()| {});
        }
    });
}

fn every_item_writes_one_cell(group: &mut Group<64>) {
    let last = Cell::new(None::<Item>);
    group.each((), |item, ()| last.set(Some(item)));
}

fn group_code_writes_memory(words: &mut Words) {
    words[0] = 1;
}

fn group_code_reads_an_items_value(group: &mut Group<64>) -> usize {
    group.map(|item| item.index())[0]
}

fn reads_what_other_groups_write(counts: &mut Atomics<u32>) -> u32 {
    counts[0]
}

fn writes_through_a_raw_view(group: &mut Group<64>, words: &mut Words) {
    group.each(words.raw(), |_, all| all.cast::<u32>().write(0));
}

fn second_group(group: &mut Group<64>) -> Group<64> {
    *group
}

fn main() {}

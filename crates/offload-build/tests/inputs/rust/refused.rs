//! Kernels that a GPU cannot run, or whose items could disagree about their group code.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use offload::kernel::{Chunk, Group, kernel};

type Words = Chunk<u32, 64>;

/// Declares a kernel whose phase calls the function that has the problem.
macro_rules! in_a_phase {
    ($($name:ident calls $function:ident;)*) => {$(
        #[kernel]
        fn $name(group: &mut Group<64>, words: &mut Chunk<u32, 64>) {
            group.each(words.per_item(), |_, word| *word = $function(*word));
        }
    )*};
}

in_a_phase! {
    recursion calls fibonacci;
    mutual_recursion calls ping;
    dynamic calls through_dyn;
    pointer calls through_pointer;
    mutable_static calls count;
    thread_local calls count_per_thread;
    std_atomic calls own_atomic;
    hidden_atomic calls one_of_two_atomics;
    lock calls locked;
    host_instruction calls spin;
    assembly calls nop;
    assembly_with_label calls jump;
    system_call calls process_id;
    std_print calls print;
}

#[kernel]
fn heap(group: &mut Group<64>, words: &mut Chunk<u32, 64>) {
    group.each(words.per_item(), |_, word| *word = outer(*word));
}

fn outer(n: u32) -> u32 {
    collect(n) + 1
}

fn collect(n: u32) -> u32 {
    Vec::from_iter(0..n)[n as usize / 2]
}

fn fibonacci(n: u32) -> u32 {
    if n < 2 {
        n
    } else {
        fibonacci(n - 1) + fibonacci(n - 2)
    }
}

fn ping(n: u32) -> u32 {
    if n < 2 { n } else { pong(n / 2) ^ pong(n / 3) }
}

fn pong(n: u32) -> u32 {
    if n < 2 { n } else { ping(n - 1) ^ ping(n - 2) }
}

fn through_dyn(n: u32) -> u32 {
    let all: [&dyn Fn() -> u32; 2] = [&|| n / 2, &|| n / 3];
    all[n as usize % 2]()
}

fn through_pointer(n: u32) -> u32 {
    [u32::count_ones, u32::swap_bytes, u32::isqrt][n as usize % 3](n)
}

fn count(n: u32) -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    COUNT.fetch_add(n, Relaxed)
}

fn count_per_thread(n: u32) -> u32 {
    std::thread_local!(static LAST: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    LAST.replace(n)
}

fn own_atomic(n: u32) -> u32 {
    let mut atomic = AtomicU32::new(0);
    atomic.store(n, Relaxed);
    *atomic.get_mut()
}

fn one_of_two_atomics(n: u32) -> u32 {
    let (a, b) = (AtomicU32::new(1), AtomicU32::new(2));
    [&a, &b, &a][n as usize % 3].fetch_add(1, Relaxed)
}

fn locked(n: u32) -> u32 {
    *Mutex::new(n).lock().unwrap()
}

fn spin(n: u32) -> u32 {
    std::hint::spin_loop();
    n
}

fn nop(n: u32) -> u32 {
    unsafe { std::arch::asm!("nop") };
    n
}

fn jump(n: u32) -> u32 {
    unsafe { std::arch::asm!("/* {} */", label { return 0 }) };
    n
}

fn process_id(_: u32) -> u32 {
    std::process::id()
}

fn print(n: u32) -> u32 {
    std::println!("{n}");
    n
}

#[kernel]
fn shared_in_a_loop(group: &mut Group<64>, rounds: u32, words: &mut Chunk<u32, 64>) {
    (0..rounds).for_each(|_| reverse::<64>(group, words));
}

#[kernel]
fn too_much_shared(group: &mut Group<64>, words: &mut Chunk<u32, 64>) {
    reverse::<8192>(group, words);
    reverse::<8192>(group, words);
}

fn reverse<const N: usize>(group: &mut Group<64>, words: &mut Words) {
    let copy = group.shared::<u32, N>(|index| words[index % 64]);
    group.each(words.per_item(), |item, word| {
        *word = copy[N - 1 - item.index()]
    });
}

/// Declares a kernel that runs a phase if the function says so.
macro_rules! in_group_code {
    ($($name:ident asks $function:ident;)*) => {$(
        #[kernel]
        fn $name(group: &mut Group<64>, n: usize, words: &mut Chunk<u32, 64>) {
            if $function(n) {
                clear(group, words);
            }
        }
    )*};
}

in_group_code! {
    address asks has_address_bit;
    address_in_memory asks has_stored_address_bit;
    address_order asks are_in_order;
    address_distance asks are_near;
    guessed_address asks is_at;
    guessed_offset asks is_null_after_a_step;
    distance_from_null asks is_far_from_null;
}

fn clear(group: &mut Group<64>, words: &mut Words) {
    group.each(words.per_item(), |_, word| *word = 0);
}

fn has_address_bit(n: usize) -> bool {
    (&raw const n).addr() & 64 != 0
}

fn has_stored_address_bit(n: usize) -> bool {
    let mut table = [0; 8];
    table[n % 8] = (&raw const n).addr();
    table[n / 8 % 8] & 64 != 0
}

fn are_in_order(n: usize) -> bool {
    let (a, b) = (0, 0);
    one_of_two(n, &a, &b) < one_of_two(n / 3, &a, &b)
}

fn are_near(n: usize) -> bool {
    let (a, b) = (0, 0);
    let [first, second] = [n, n / 3].map(|n| one_of_two(n, &a, &b).addr());
    first.wrapping_sub(second) < 1000
}

fn is_at(n: usize) -> bool {
    one_of_two(n, &(!n as u8), &(n as u8)) == std::ptr::without_provenance(n)
}

fn is_null_after_a_step(n: usize) -> bool {
    let moved = one_of_two(n, &(!n as u8), &(n as u8)).wrapping_sub(n);
    one_of_two(n / 3, moved, &0).is_null()
}

fn is_far_from_null(n: usize) -> bool {
    let local = [0u8; 8];
    let other = if n > 5 {
        local.as_ptr()
    } else {
        std::ptr::null()
    };
    local[n % 8..].as_ptr().addr().wrapping_sub(other.addr()) > n
}

/// Passes them through memory.
fn one_of_two(n: usize, a: *const u8, b: *const u8) -> *const u8 {
    [a, b, a][n % 3]
}

#[kernel]
fn address_as_width(group: &mut Group<64>, n: usize, words: &mut Chunk<u32, 64>) {
    clear_rows(group, (&raw const n).addr(), words);
}

fn clear_rows(group: &mut Group<64>, width: usize, words: &mut Words) {
    group.each(words.subgroup_rows(width), |_, row| {
        row.for_each(|(_, word)| *word = 0)
    });
}

#[kernel]
fn address_picks_a_view(
    group: &mut Group<64>,
    n: usize,
    a: &mut Chunk<u32, 64>,
    b: &mut Chunk<u32, 64>,
) {
    if has_address_bit(n) {
        std::mem::swap(a, b);
    }
    clear_rows(group, 8, a);
}

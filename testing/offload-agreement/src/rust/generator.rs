//! Writes random safe kernels, in which phases and group code hand values on through memory.
//!
//! No result depends on the size of a subgroup, or on the order of atomics.

use fastrand::Rng;

/// What every kernel has, as a `&mut GroupSlice<u32>` that is not empty.
const MEMORIES: [&str; 4] = ["a", "b", "c", "row"];

const PRELUDE: &str = "use offload::kernel::*;

fn mix(a: u32, b: u32) -> u32 {
    (a ^ b).wrapping_mul(0x9e37_79b1).rotate_left(13)
}

/// Cannot panic, because a kernel that can has other barriers.
fn at(memory: &[u32], index: u32) -> u32 {
    memory.get((index as usize).checked_rem(memory.len()).unwrap_or(0)).map_or(0, |value| *value)
}
";

/// A kernel for each seed, and the host's list of them.
pub fn source(seeds: impl Iterator<Item = u64>) -> String {
    let (mut text, mut cases) = (String::from(PRELUDE), String::new());
    for seed in seeds {
        text += &Generator::new(seed).kernel(seed);
        cases += &format!("(\"seed {seed}\", crate::rust::random::case!(Seed{seed})),\n");
    }
    text + &format!(
        "#[cfg(not(offload_gpu))]\npub const CASES: &[crate::rust::Case] = &[\n{cases}];\n"
    )
}

struct Generator {
    rng: Rng,
    size: [usize; 2],
    can_panic: bool,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            size: [[128, 1], [192, 1], [16, 8]][rng.usize(..3)],
            can_panic: rng.bool(),
            rng,
        }
    }

    fn kernel(&mut self, seed: u64) -> String {
        let [x, y] = self.size;
        let [a, b, c] = [(); 3].map(|()| self.rng.usize(24..300));
        let body = self.block(12, 0, false);
        format!(
            "
#[kernel]
pub fn seed{seed}(group: &mut Group<{x}, {y}>, mut u: u32, row: &mut Row<u32>, sums: &mut Atomics<u32>) {{
let mut a = group.shared::<u32, {a}>(|i| at(row, i as u32));
let mut b = group.shared::<u32, {b}>(|i| mix(u, i as u32));
let mut c = group.shared::<u32, {c}>(|i| i as u32);
let (mut a, mut b, mut c, mut row) = (&mut *a, &mut *b, &mut *c, &mut **row);
let mut v = group.map(|item| item.global() as u32);
u = mix(u, group.index() as u32);
{body}group.each(sums.atomic(), |item, sums| {{
let i = item.index() as u32;
let all = [at(a, i), at(b, i), at(c, i), at(row, i), v[item], u];
sums.iter().zip(all).for_each(|(sum, value)| _ = sum.fetch_add(mix(value, i)));
}});
}}
"
        )
    }

    fn block(&mut self, len: usize, depth: u32, is_in_loop: bool) -> String {
        String::from_iter((0..len).map(|_| self.statement(depth, is_in_loop) + "\n"))
    }

    /// A value for one item. It reads little, so that few barriers are needed for two reasons.
    fn value(&mut self, memory: &str) -> String {
        let index = match self.rng.u8(..3) {
            0 => "v[item]".into(),
            1 => "!(item.index() as u32)".into(),
            _ => format!("(item.index() as u32).wrapping_add({})", self.rng.u8(..)),
        };
        match self.rng.u8(..4) {
            0 => format!("mix(u, {index})"),
            1 if self.can_panic => format!("{memory}[{index} as usize % {memory}.len()]"),
            _ => format!("at({memory}, {index})"),
        }
    }

    /// A view of `memory`, and a statement that mixes `new` into the item's `part` of it.
    fn write(&mut self, memory: &str, part: &str) -> (String, String) {
        let (start, len) = (self.rng.usize(..20), self.rng.usize(2..5));
        let items = self.size[0] * self.size[1];
        let (view, statement) = match self.rng.u8(..5) {
            0 | 1 => (
                format!("part_mut({start}..).part_mut(..{items}).per_item()"),
                "*PART = mix(*PART, new);",
            ),
            2 => (
                format!("part_mut(..{}).blocks({len})", items * len),
                "PART.iter_mut().for_each(|own| *own = mix(*own, new));",
            ),
            3 => ("strided()".into(), "PART.for_each(|(_, own)| *own ^= new);"),
            _ => (
                "atomic()".into(),
                "PART.get(new as usize % 32).map(|own| own.fetch_add(new));",
            ),
        };
        (format!("{memory}.{view}"), statement.replace("PART", part))
    }

    fn statement(&mut self, depth: u32, is_in_loop: bool) -> String {
        let mut memories = MEMORIES;
        self.rng.shuffle(&mut memories);
        let [first, second, third, _] = memories;
        let (value, bit) = (self.value(third), self.rng.u8(..32));
        let (len, condition) = (self.rng.usize(1..5), format!("u >> {bit} & 1 == 0"));
        let phase = |(view, statement): (String, String), value: &str| {
            format!("group.each({view}, |item, part| {{ let new = {value}; {statement} }});")
        };
        let update =
            |with: &str| format!("group.each(&mut v, |item, own| *own = mix(*own, {with}));");
        let map = format!("let w = group.map(|item| {value});");
        match self.rng.u8(..if depth < 2 { 24 } else { 19 }) {
            0..5 => phase(self.write(first, "part"), &value),
            5 => {
                let [(a, b), (c, d)] = [self.write(first, "x"), self.write(second, "y")];
                let statement = format!("let (x, y) = part; {b} {d}");
                phase((format!("({a}, {c})"), statement), &value)
            }
            6 => {
                let (write, value) = (self.write("front", "part"), self.value("back"));
                let split = format!("let (front, back) = {first}.split_at_mut({first}.len() / 2);");
                split + &phase(write, &value)
            }
            7 => {
                let choice = format!(
                    "let chosen = if {condition} {{ &mut *{first} }} else {{ &mut *{second} }};"
                );
                choice + &phase(self.write("chosen", "part"), &value)
            }
            // The compiler cannot tell where a pointer from an array points.
            8 => {
                let choice = format!(
                    "let all = [&mut *{first}, &mut *{second}]; let chosen = &mut *all[u as usize % 2];"
                );
                choice + &phase(self.write("chosen", "part"), &value)
            }
            9 => format!("std::mem::swap(&mut {first}, &mut {second});"),
            10 | 11 => map + &update("w[item]"),
            12 | 13 => format!("u = mix(u, at({first}, u));"),
            14 => map + "u ^= group.reduce(&w, u32::wrapping_add);",
            15 => {
                map + "let (w, total) = group.scan(&w, u, u32::wrapping_add); u = total;"
                    + &update("w[item]")
            }
            16 => {
                format!("{map} let w = group.shuffle(&w, |item| item.lane() ^ {len});")
                    + &update("w[item]")
            }
            17 => {
                format!("let w = group.ballot(|item| {value} & 64 == 0);")
                    + &update("(w[item] >> (item.lane() & !7)) as u32 & 255")
            }
            18 => format!(
                "{map} let w = group.subgroup_reduce(&w, |x, y| x ^ y);
group.each({first}.per_subgroup(), |item, own| *own = w[item]);
u = {first}.iter().take(group.subgroups()).fold(u, |x, y| x ^ y);
group.each({first}.part_mut(..24).per_item(), |_, own| *own = u);"
            ),
            19 | 20 => {
                let body = self.block(len, depth + 1, true);
                format!("for _ in 0..(u >> {bit}) % 4 {{\n{body}}}")
            }
            21 | 22 => {
                let [yes, no] = [len, len / 2].map(|len| self.block(len, depth + 1, is_in_loop));
                format!("if {condition} {{\n{yes}}} else {{\n{no}}}")
            }
            _ => {
                let exit = match is_in_loop {
                    true => ["break", "continue"][self.rng.usize(..2)],
                    false => "return",
                };
                format!("if u >> {bit} & 3 == 0 {{ {exit}; }}")
            }
        }
    }
}

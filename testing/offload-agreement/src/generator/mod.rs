//! Makes a small kernel from a seed, as C text and as a Rust evaluation of it.
//!
//! The kernels have no undefined behaviour, and no result that may depend on the device. `build.rs`
//! includes this module too, so it uses nothing else of the crate.

mod operations;
mod statement;
pub mod types;

use std::ops::Range;

use statement::{Generator, Item, Operand, Statement, TABLE_LEN, VARIABLES};
use types::Type;

/// Two waves on AMD, so that a missing barrier shows.
pub const GROUP_SIZE: usize = 128;
/// Each item stores its checksum and its variables.
pub const OUTPUTS: usize = 1 + VARIABLES;

type Update = (&'static str, fn(i128, i128) -> i128);
const UPDATES: [Update; 6] = [
    ("ADD", |a, b| a + b),
    ("MIN", i128::min),
    ("MAX", i128::max),
    ("AND", |a, b| a & b),
    ("OR", |a, b| a | b),
    ("XOR", |a, b| a ^ b),
];

/// How a value crosses a barrier.
#[derive(Debug)]
enum Route {
    /// Item `x` gets the value of item `x * stride + offset`.
    Gather { stride: usize, offset: usize },
    /// All items update one cell, and get the result.
    Atomic { update: Update, initial: u64 },
}

/// Statements, and then a value that goes through shared memory into the variable `target`.
#[derive(Debug)]
struct Phase {
    statements: Vec<Statement>,
    sent: Operand,
    ty: Type,
    route: Route,
    target: usize,
}

/// One generated kernel.
#[derive(Debug)]
pub struct Program {
    pub name: String,
    /// The types as which an item reads its three words.
    pub inputs: [Type; 3],
    variables: [Type; VARIABLES],
    /// Group `g` runs all of these `1 + g` times if `repeats`, and else once.
    phases: Vec<Phase>,
    repeats: bool,
    last: Vec<Statement>,
}

/// One C file with a kernel for each seed.
pub fn source(seeds: Range<u64>) -> String {
    let kernels = seeds.map(|seed| Program::new(seed).write());
    types::prelude() + &kernels.collect::<String>()
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut generator = Generator::new(seed);
        let phases = (0..generator.rng.u8(..3)).map(|_| Phase::new(&mut generator));
        Self {
            name: format!("seed_{seed}"),
            phases: phases.collect(),
            repeats: generator.rng.bool(),
            last: generator.block(16, 0),
            inputs: generator.inputs,
            variables: generator.variables,
        }
    }

    fn initial(&self, variable: usize) -> Operand {
        Operand::input(variable % 3, self.inputs[variable % 3])
    }

    fn write(&self) -> String {
        let [mut declare, mut start, mut store, mut phases] = [const { String::new() }; 4];
        for (v, ty) in self.variables.into_iter().enumerate() {
            let name = ty.name();
            declare += &format!("  PER_ITEM({name}, v{v});\n");
            start += &format!("    OWN(v{v}) = {};\n", self.initial(v).write(ty));
            store += &format!(
                "    out[{OUTPUTS} * item.global.x + 1 + {v}] = pack_{name}(OWN(v{v}));\n"
            );
        }
        let block = "EACH_ITEM (item) {\n    \
            const u64 *const words __attribute__((unused)) = in + 3 * item.global.x;";
        for (p, phase) in self.phases.iter().enumerate() {
            let (ty, sent) = (phase.ty, phase.sent.write(phase.ty));
            declare += &format!("  SHARED({}, shared{p}[{GROUP_SIZE}]);\n", ty.name());
            let (send, index) = match phase.route {
                Route::Gather { stride, offset } => (
                    format!("shared{p}[item.x] = {sent}"),
                    format!("(item.x * {stride} + {offset}) % {GROUP_SIZE}"),
                ),
                Route::Atomic {
                    update: (update, _),
                    initial,
                } => {
                    start += &format!("    shared{p}[item.x] = {initial:#x};\n");
                    let send = format!("GROUP_ATOMIC_{update}(&shared{p}[0], {sent})");
                    (send, "0".into())
                }
            };
            let (target, body) = (phase.target, statement::write(&phase.statements, 4));
            let received = format!("shared{p}[{index}]");
            let received = ty.write_conversion(&received, self.variables[target]);
            phases += &format!(
                "  {block}\n{body}    {send};\n  }}\n  \
                 EACH_ITEM (item) {{ OWN(v{target}) = {received}; (void)item; }}\n"
            );
        }
        let (name, last) = (&self.name, statement::write(&self.last, 4));
        let repeats = if self.repeats { "GROUP.id.x" } else { "0" };
        format!(
            "
KERNEL({name}, const u64 *in, u64 *out) {{
{declare}  PER_ITEM(u64, checksum);
  PER_ITEM(u32, table[{TABLE_LEN}]);
  {block}
{start}    OWN(checksum) = 0;
    for (u32 i = 0; i < {TABLE_LEN}; i++) OWN(table[i]) = i;
  }}
  for (u32 pass = 0; pass <= {repeats}; pass++) {{
{phases}  }}
  {block}
{last}    out[{OUTPUTS} * item.global.x] = OWN(checksum);
{store}  }}
}}
"
        )
    }

    /// What the group with this index stores, given each of its items' inputs.
    pub fn evaluate(&self, group: usize, inputs: &[[u64; 3]]) -> Vec<[u64; OUTPUTS]> {
        let start = |&inputs: &[u64; 3]| {
            let table = std::array::from_fn(|i| i as u64);
            let mut item = Item {
                inputs,
                table,
                ..Item::default()
            };
            for (v, ty) in self.variables.into_iter().enumerate() {
                item.variables[v] = self.initial(v).evaluate(ty, &item);
            }
            item
        };
        let mut items: Vec<Item> = inputs.iter().map(start).collect();
        let mut cells = vec![None; self.phases.len()];
        for _ in 0..=if self.repeats { group } else { 0 } {
            for (phase, cell) in self.phases.iter().zip(&mut cells) {
                phase.run(&mut items, cell, self.variables[phase.target]);
            }
        }
        let finish = |mut item: Item| {
            statement::run(&self.last, &mut item);
            std::array::from_fn(|i| match i.checked_sub(1) {
                None => item.checksum,
                Some(v) => self.variables[v].pack(item.variables[v]),
            })
        };
        items.into_iter().map(finish).collect()
    }
}

impl Phase {
    fn new(generator: &mut Generator) -> Self {
        let (statements, sent) = (generator.block(6, 0), generator.variable());
        let rng = &mut generator.rng;
        let (ty, route) = if rng.u8(..3) == 0 {
            let ty = types::INTEGERS[rng.usize(4..8)];
            let update = UPDATES[rng.usize(..UPDATES.len())];
            (
                ty,
                Route::Atomic {
                    update,
                    initial: rng.u32(..1 << 31).into(),
                },
            )
        } else {
            let (stride, offset) = (rng.usize(..GROUP_SIZE), rng.usize(..GROUP_SIZE));
            (Type::random(rng), Route::Gather { stride, offset })
        };
        let target = rng.usize(..VARIABLES);
        Self {
            statements,
            sent,
            ty,
            route,
            target,
        }
    }

    /// `cell` is what earlier passes left in an atomic's cell.
    fn run(&self, items: &mut [Item], cell: &mut Option<u64>, target: Type) {
        let ty = self.ty;
        let mut sent = Vec::new();
        for item in &mut *items {
            statement::run(&self.statements, item);
            sent.push(self.sent.evaluate(ty, item));
        }
        let (stride, offset) = match self.route {
            Route::Gather { stride, offset } => (stride, offset),
            Route::Atomic {
                update: (_, update),
                initial,
            } => {
                let apply = |old, &new| ty.wrap(update(ty.integer(old), ty.integer(new)));
                sent[0] = *cell.insert(sent.iter().fold(cell.unwrap_or(initial), apply));
                (0, 0)
            }
        };
        for (x, item) in items.iter_mut().enumerate() {
            let received = sent[(x * stride + offset) % GROUP_SIZE];
            item.variables[self.target] = ty.convert(received, target);
        }
    }
}

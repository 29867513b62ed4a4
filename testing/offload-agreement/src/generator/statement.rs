//! The code that one item runs between two barriers, as C text and as Rust.

use fastrand::Rng;

use super::operations::Operation;
use super::types::Type;

pub const VARIABLES: usize = 6;
pub const TABLE_LEN: usize = 4;
const MAX_DEPTH: usize = 2;

/// What one item holds.
#[derive(Clone, Debug, Default)]
pub struct Item {
    pub inputs: [u64; 3],
    pub variables: [u64; VARIABLES],
    pub table: [u64; TABLE_LEN],
    pub checksum: u64,
    pub counters: [u64; MAX_DEPTH],
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Input(usize),
    Variable(usize),
    Counter(usize),
    Constant(u64),
}

/// What is at a place, of that type.
#[derive(Clone, Copy, Debug)]
pub struct Operand(Place, Type);

impl Operand {
    pub fn input(index: usize, ty: Type) -> Self {
        Self(Place::Input(index), ty)
    }

    pub fn write(self, to: Type) -> String {
        let Self(place, ty) = self;
        let text = match place {
            Place::Input(index) => format!("unpack_{}(words[{index}])", ty.name()),
            Place::Variable(index) => format!("OWN(v{index})"),
            Place::Counter(depth) => format!("n{depth}"),
            Place::Constant(value) => format!("unpack_{}({value:#x})", ty.name()),
        };
        match place {
            Place::Input(_) | Place::Constant(_) if ty == to => text,
            _ => ty.write_conversion(&text, to),
        }
    }

    pub fn evaluate(self, to: Type, item: &Item) -> u64 {
        let Self(place, ty) = self;
        let value = match place {
            Place::Input(index) => ty.unpack(item.inputs[index]),
            Place::Variable(index) => item.variables[index],
            Place::Counter(depth) => item.counters[depth],
            Place::Constant(value) => value,
        };
        ty.convert(value, to)
    }

    fn write_masked(self, mask: u64) -> String {
        format!("({} & {mask})", self.write(Type::Unsigned(32)))
    }

    fn evaluate_masked(self, mask: u64, item: &Item) -> u64 {
        self.evaluate(Type::Unsigned(32), item) & mask
    }
}

#[derive(Debug)]
pub struct Expression(Type, Operation, [Operand; 3]);

impl Expression {
    fn write(&self) -> String {
        let &Self(ty, operation, operands) = self;
        operation.write(ty, operands.map(|operand| operand.write(ty)))
    }

    fn evaluate(&self, item: &Item) -> u64 {
        let &Self(ty, operation, operands) = self;
        operation.evaluate(ty, operands.map(|operand| operand.evaluate(ty, item)))
    }
}

#[derive(Debug)]
pub struct Arm {
    /// None for `default`.
    labels: Vec<u64>,
    body: Vec<Statement>,
    falls_through: bool,
}

#[derive(Debug)]
pub enum Statement {
    Assign(usize, Type, Expression),
    Set(usize, Type, Operand),
    /// Adds to the checksum, so that a later assignment cannot hide a wrong value.
    Observe(Expression),
    Store {
        index: Operand,
        value: Operand,
    },
    Load(usize, Type, Operand),
    If(Expression, Vec<Statement>, Vec<Statement>),
    Switch(Operand, u64, Vec<Arm>),
    Loop {
        depth: usize,
        counter: Type,
        rounds: Operand,
        body: Vec<Statement>,
        until: Option<Expression>,
    },
}

const TABLE_MASK: u64 = TABLE_LEN as u64 - 1;
const ROUNDS_MASK: u64 = 7;

pub fn write(statements: &[Statement], indent: usize) -> String {
    let lines = statements.iter().map(|statement| statement.write(indent));
    lines.collect()
}

pub fn run(statements: &[Statement], item: &mut Item) {
    statements.iter().for_each(|statement| statement.run(item));
}

impl Statement {
    fn write(&self, indent: usize) -> String {
        let pad = " ".repeat(indent);
        let block = |body| format!("{{\n{}{pad}}}", write(body, indent + 2));
        let text = match self {
            Self::Assign(target, ty, value) => {
                let value = value.0.write_conversion(&value.write(), *ty);
                format!("OWN(v{target}) = {value};")
            }
            Self::Set(target, ty, value) => format!("OWN(v{target}) = {};", value.write(*ty)),
            Self::Observe(value) => format!(
                "OWN(checksum) = OWN(checksum) * 31 + pack_{}({});",
                value.0.name(),
                value.write()
            ),
            Self::Store { index, value } => format!(
                "{{ const u32 i = {}; OWN(table[i]) = {}; }}",
                index.write_masked(TABLE_MASK),
                value.write(Type::Unsigned(32))
            ),
            Self::Load(target, _, index) => format!(
                "{{ const u32 i = {}; OWN(v{target}) = OWN(table[i]); }}",
                index.write_masked(TABLE_MASK)
            ),
            Self::If(test, yes, no) => {
                format!("if ({}) {} else {}", test.write(), block(yes), block(no))
            }
            Self::Switch(selector, mask, arms) => {
                let mut text = format!("switch {} {{\n", selector.write_masked(*mask));
                for arm in arms {
                    let labels = arm.labels.iter().map(|label| format!("case {label}: "));
                    let labels: String = labels.collect();
                    let labels = if labels.is_empty() {
                        "default: "
                    } else {
                        &labels
                    };
                    let end = if arm.falls_through { "" } else { " break;" };
                    text += &format!("{pad}{labels}{}{end}\n", block(&arm.body));
                }
                text + &pad + "}"
            }
            Self::Loop {
                depth,
                counter,
                rounds,
                body,
                until,
            } => {
                let (ty, n) = (counter.name(), format!("n{depth}"));
                let rounds = rounds.write_masked(ROUNDS_MASK);
                let exit = until
                    .iter()
                    .map(|test| format!("{pad}  if ({}) break;\n", test.write()));
                format!(
                    "for ({ty} end = {rounds}, {n} = 0; {n} < end; {n}++) {{\n{}{}{pad}}}",
                    write(body, indent + 2),
                    exit.collect::<String>()
                )
            }
        };
        format!("{pad}{text}\n")
    }

    fn run(&self, item: &mut Item) {
        match self {
            Self::Assign(target, ty, value) => {
                item.variables[*target] = value.0.convert(value.evaluate(item), *ty);
            }
            Self::Set(target, ty, value) => item.variables[*target] = value.evaluate(*ty, item),
            Self::Observe(value) => {
                let packed = value.0.pack(value.evaluate(item));
                item.checksum = item.checksum.wrapping_mul(31).wrapping_add(packed);
            }
            Self::Store { index, value } => {
                let index = index.evaluate_masked(TABLE_MASK, item) as usize;
                item.table[index] = value.evaluate(Type::Unsigned(32), item);
            }
            Self::Load(target, ty, index) => {
                let value = item.table[index.evaluate_masked(TABLE_MASK, item) as usize];
                item.variables[*target] = Type::Unsigned(32).convert(value, *ty);
            }
            Self::If(test, yes, no) => run(if test.evaluate(item) != 0 { yes } else { no }, item),
            Self::Switch(selector, mask, arms) => {
                let value = selector.evaluate_masked(*mask, item);
                let chosen = arms.iter().position(|arm| arm.labels.contains(&value));
                let chosen = chosen.or(arms.iter().position(|arm| arm.labels.is_empty()));
                for arm in &arms[chosen.unwrap_or(arms.len())..] {
                    run(&arm.body, item);
                    if !arm.falls_through {
                        break;
                    }
                }
            }
            Self::Loop {
                depth,
                rounds,
                body,
                until,
                ..
            } => {
                for round in 0..rounds.evaluate_masked(ROUNDS_MASK, item) {
                    item.counters[*depth] = round;
                    run(body, item);
                    if until.as_ref().is_some_and(|test| test.evaluate(item) != 0) {
                        break;
                    }
                }
            }
        }
    }
}

/// Makes random statements over variables of these types.
#[derive(Debug)]
pub struct Generator {
    pub rng: Rng,
    pub inputs: [Type; 3],
    pub variables: [Type; VARIABLES],
    /// The counters of the loops around the next statement.
    counters: Vec<Type>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            inputs: std::array::from_fn(|_| Type::random(&mut rng)),
            variables: std::array::from_fn(|_| Type::random(&mut rng)),
            counters: Vec::new(),
            rng,
        }
    }

    pub fn block(&mut self, max_len: usize, depth: usize) -> Vec<Statement> {
        let len = self.rng.usize(max_len / 2..=max_len);
        (0..len).map(|_| self.statement(depth)).collect()
    }

    pub fn variable(&mut self) -> Operand {
        let index = self.rng.usize(..VARIABLES);
        Operand(Place::Variable(index), self.variables[index])
    }

    fn constant(&mut self, ty: Type) -> Operand {
        Operand(Place::Constant(ty.random_value(&mut self.rng)), ty)
    }

    fn operand(&mut self) -> Operand {
        match self.rng.usize(..6) {
            index @ 0..3 if index < self.counters.len() && self.rng.bool() => {
                Operand(Place::Counter(index), self.counters[index])
            }
            index @ 0..3 if self.rng.bool() => Operand::input(index, self.inputs[index]),
            _ => self.variable(),
        }
    }

    fn expression(&mut self, operation: fn(&mut Rng, Type) -> Operation) -> Expression {
        let mut operands = [(); 3].map(|()| self.operand());
        let ty = match self.rng.bool() {
            true => operands[0].1,
            false => Type::random(&mut self.rng),
        };
        if let Some(operand) = operands.get_mut(self.rng.usize(..8)) {
            *operand = self.constant(ty);
        }
        Expression(ty, operation(&mut self.rng, ty), operands)
    }

    fn statement(&mut self, depth: usize) -> Statement {
        let target = self.rng.usize(..VARIABLES);
        let ty = self.variables[target];
        match self.rng.u8(..if depth < MAX_DEPTH { 20 } else { 16 }) {
            0..10 => Statement::Assign(target, ty, self.expression(Operation::random)),
            10..14 => Statement::Observe(self.expression(Operation::random)),
            14 => Statement::Store {
                index: self.operand(),
                value: self.operand(),
            },
            15 => Statement::Load(target, ty, self.operand()),
            16 | 17 => Statement::If(
                self.expression(Operation::random_test),
                self.block(2, depth + 1),
                self.block(1, depth + 1),
            ),
            18 => self.switch(target, depth),
            _ => {
                let (rounds, counter) = (self.operand(), Type::random_integer(&mut self.rng));
                self.counters.push(counter);
                let body = self.block(3, depth + 1);
                let until = (self.rng.bool()).then(|| self.expression(Operation::random_test));
                self.counters.pop();
                Statement::Loop {
                    depth: self.counters.len(),
                    counter,
                    rounds,
                    body,
                    until,
                }
            }
        }
    }

    fn switch(&mut self, target: usize, depth: usize) -> Statement {
        let mask = [3, 7, 15, 31][self.rng.usize(..4)];
        let mut labels: Vec<u64> = (0..=mask).collect();
        self.rng.shuffle(&mut labels);
        // Compilers turn a switch that only chooses a constant into a table or a bit mask.
        let is_table = self.rng.u8(..3) == 0;
        let mut arms = Vec::new();
        while arms.len() < 4 && arms.iter().all(|arm: &Arm| !arm.labels.is_empty()) {
            let len = self.rng.usize(arms.is_empty().into()..4).min(labels.len());
            let ty = self.variables[target];
            arms.push(Arm {
                labels: labels.split_off(labels.len() - len),
                body: match is_table {
                    true => vec![Statement::Set(target, ty, self.constant(ty))],
                    false => self.block(1, depth + 1),
                },
                falls_through: self.rng.u8(..4) == 0,
            });
        }
        self.rng.shuffle(&mut arms);
        Statement::Switch(self.operand(), mask, arms)
    }
}

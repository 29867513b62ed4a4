//! Binding a module's symbols, as a loader does. No function's body changes.

use std::collections::BTreeMap;

use super::{BUILT_IN, Instruction, LINKAGE, LINKAGE_IMPORT, Module, halves, op, split_string};

const CAPABILITY_INT64: u32 = 11;
const BOUND: usize = 3;

/// What an import stands for.
pub(crate) enum Symbol {
    Address(u64),
    /// Another module's export, by the name that it has there.
    Name(String),
}

impl Module {
    /// Puts the variables with these IDs at these `addresses`, binds each import that `resolve`
    /// knows, and adds `suffix` to the names of all kernels and exports.
    pub fn relocate(
        &mut self,
        mut addresses: BTreeMap<u32, u64>,
        resolve: impl Fn(&str) -> Option<Symbol>,
        suffix: &str,
    ) {
        let decorations = self.decorations();
        for (&(id, kind), operands) in &decorations {
            if let (LINKAGE, (name, [LINKAGE_IMPORT])) = (kind, split_string(operands))
                && let Some(Symbol::Address(address)) = resolve(&name)
            {
                addresses.insert(id, address);
            }
        }
        self.place_variables(&addresses);

        for Instruction { opcode, operands } in &mut self.instructions {
            let (name, rest) = match (*opcode, &**operands) {
                (op::ENTRY_POINT, [_, _, named @ ..]) => {
                    let (name, interface) = split_string(named);
                    let interface = interface.iter().filter(|id| !addresses.contains_key(id));
                    (name + suffix, interface.copied().collect())
                }
                (op::DECORATE, &[id, LINKAGE, ref named @ ..])
                    if !decorations.contains_key(&(id, BUILT_IN)) =>
                {
                    match split_string(named) {
                        (name, [LINKAGE_IMPORT]) => match resolve(&name) {
                            Some(Symbol::Name(bound)) => (bound, vec![LINKAGE_IMPORT]),
                            _ => continue,
                        },
                        (name, kind) => (name + suffix, kind.to_vec()),
                    }
                }
                _ => continue,
            };
            let mut text = name.into_bytes();
            text.resize((text.len() + 1).next_multiple_of(4), 0);
            operands.truncate(2);
            operands.extend(text.as_chunks().0.iter().copied().map(u32::from_le_bytes));
            operands.extend(rest);
        }
    }

    /// Turns each of these variables into a constant pointer, with the same ID and type.
    fn place_variables(&mut self, addresses: &BTreeMap<u32, u64>) {
        if addresses.is_empty() {
            return;
        }
        let declared = self.all(op::TYPE_INT).find(|it| it[1..] == [64, 0]);
        let declared = declared.map(|it| it[0]);
        let long = declared.unwrap_or_else(|| self.new_id());
        // A type is declared once, and before its first use, which may now come earlier.
        let mut long_type = Some(Instruction::new(op::TYPE_INT, &[long, 64, 0]));
        let mut output = vec![Instruction::new(op::CAPABILITY, &[CAPABILITY_INT64])];
        for mut at in std::mem::take(&mut self.instructions) {
            match (at.opcode, &*at.operands) {
                (op::CAPABILITY, [CAPABILITY_INT64]) => {}
                (op::TYPE_INT, &[id, ..]) if id == long => output.extend(long_type.take()),
                (op::NAME | op::DECORATE | op::DECORATE_ID | op::DECORATE_STRING, [id, ..])
                    if addresses.contains_key(id) => {}
                (op::GROUP_DECORATE, _) => {
                    at.operands.retain(|id| !addresses.contains_key(id));
                    output.push(at);
                }
                (op::VARIABLE, &[pointer, id, ..]) if addresses.contains_key(&id) => {
                    let (number, [low, high]) = (self.new_id(), halves(addresses[&id]));
                    let cast = [pointer, id, op::CONVERT_U_TO_PTR.into(), number];
                    output.extend(long_type.take());
                    output.push(Instruction::new(op::CONSTANT, &[long, number, low, high]));
                    output.push(Instruction::new(op::SPEC_CONSTANT_OP, &cast));
                }
                _ => output.push(at),
            }
        }
        self.instructions = output;
    }

    fn new_id(&mut self) -> u32 {
        self.header[BOUND] += 1;
        self.header[BOUND] - 1
    }
}

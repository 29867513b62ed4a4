//! From an instruction's text to its [`Op`].

use super::Symbol;
use super::body::Scopes;
use super::cursor::Cursor;
use super::operand::{Term, Written};
use crate::ptx::compute::{self, single};
use crate::ptx::modifiers::{Modifiers, Type};
use crate::ptx::program::{
    Barrier, CARRY, Collective, Exchange, Instruction, LOCAL_WINDOW, Op, Operand, Place,
    SHARED_WINDOW, SINK, Shuffle, StateSpace, Vote,
};

const WORD: Type = Type::Unsigned(32);
const ADDRESS: Type = Type::Unsigned(64);

/// Decodes the instruction at `cursor`. Whatever is not understood in full is [`Op::Unsupported`].
pub(super) fn decode<'a>(cursor: &mut Cursor<'a>, scopes: &mut Scopes<'a, '_>) -> Instruction {
    let mut guard = None;
    let mut decode = || {
        if cursor.eat("@") {
            guard = Some(scopes.source(Term::parse(cursor)?, Type::PREDICATE)?);
        }
        let (opcode, modifiers) = Modifiers::of(cursor.advance());
        let mut decoder = Decoder { scopes, modifiers };
        let op = decoder.op(opcode, &Written::parse_all(cursor)?)?;
        decoder.modifiers.is_empty().then_some(op)
    };
    let op = decode().unwrap_or(Op::Unsupported);
    Instruction { guard, op }
}

struct Decoder<'a, 'p, 's> {
    scopes: &'s mut Scopes<'a, 'p>,
    modifiers: Modifiers<'a>,
}

impl<'a> Decoder<'a, '_, '_> {
    fn op(&mut self, opcode: &str, operands: &[Written<'a>]) -> Option<Op> {
        if matches!(opcode, "bra" | "brx" | "call" | "ret") {
            self.modifiers.take("uni");
        }
        Some(match (opcode, operands) {
            ("ld" | "ldu", [to, from]) => Op::Load {
                to: self.scopes.vector_destination(to)?,
                place: self.place(from, to.terms()?.len())?,
                is_used: true,
            },
            ("st", [to, from]) => {
                let place = self.place(to, from.terms()?.len())?;
                let source = |&term| self.scopes.source(term, place.element);
                let from = from.terms()?.iter().map(source).collect::<Option<_>>()?;
                Op::Store { from, place }
            }
            ("atom", [to, place, from @ ..]) => self.atomic(Some(to), place, from)?,
            ("red", [place, from @ ..]) => self.atomic(None, place, from)?,
            ("membar" | "fence", []) => {
                let orders = ["gl", "sc", "acq_rel", "acquire", "release"];
                (self.modifiers).ignore(|word| is_scope(word) || orders.contains(&word));
                Op::Fence
            }
            ("prefetch" | "prefetchu" | "nanosleep", [_]) => {
                self.modifiers.ignore(|_| true);
                Op::Yield
            }
            ("cvta" | "isspacep", [to, from]) => self.on_address(opcode, to, from)?,
            ("mov", [to @ Written::List(_), from]) => {
                let to = self.scopes.vector_destination(to)?;
                let ty = self.modifiers.take_type()?;
                Op::Unpack {
                    from: self.scopes.source(from.term()?, ty)?,
                    bits: ty.bits().checked_div(to.len() as u32)?,
                    to,
                }
            }
            ("mov", [to, Written::List(parts)]) => self.pack(to, parts)?,
            ("mov", [to, Written::Address(base, offset)]) => {
                let (offset, _) = (*offset, self.modifiers.take_type()?);
                self.unary(to, *base, move |base| base.wrapping_add(offset))?
            }
            ("bra", [target]) => Op::Branch(self.scopes.target(target.term()?)?),
            ("brx", [index, table]) if self.modifiers.take("idx") => Op::BranchTable(
                self.scopes.source(index.term()?, WORD)?,
                self.scopes.targets(table.term()?)?,
            ),
            ("call", [Written::List(results), rest @ ..]) => self.call(results, rest)?,
            ("call", _) => self.call(&[], operands)?,
            ("ret", []) => Op::Return,
            ("exit", []) => Op::Exit,
            ("trap" | "brkpt", []) => Op::Trap,
            ("bar", _) if self.modifiers.take("warp") => self.collective(opcode, None, operands)?,
            ("bar" | "barrier", _) => self.barrier(opcode, operands)?,
            ("shfl" | "vote" | "match" | "redux" | "activemask", [to, from @ ..]) => {
                self.collective(opcode, Some(to), from)?
            }
            (_, [to, from @ ..]) => {
                let semantics = compute::decode(opcode, &mut self.modifiers, from.len())?;
                let mut to = self.scopes.destinations(to)?;
                let mut from = self.scopes.sources(from, semantics.source)?;
                if semantics.reads_carry {
                    from[3] = Operand::Register(CARRY);
                }
                if semantics.writes_carry {
                    to[1] = CARRY;
                }
                let function = semantics.function;
                let selects = matches!(opcode, "selp" | "and" | "or").then_some(semantics.source);
                Op::Compute {
                    to,
                    from,
                    function,
                    selects,
                }
            }
            _ => return None,
        })
    }

    fn state_space(&mut self) -> Option<StateSpace> {
        self.modifiers.take_with(|word| match word {
            "global" | "const" => Some(StateSpace::Global),
            "shared" | "shared::cta" => Some(StateSpace::Shared),
            "local" | "param" | "param::entry" | "param::func" => Some(StateSpace::Local),
            _ => None,
        })
    }

    /// The memory operand of an access to that many elements.
    fn place(&mut self, written: &Written<'a>, elements: usize) -> Option<Place> {
        let &Written::Address(base, offset) = written else {
            return None;
        };
        let vector = self.modifiers.take_any(&["v2", "v4", "v8"]);
        (vector.map_or(Ok(1), |word| word[1..].parse()) == Ok(elements)).then_some(())?;
        let strong = ["volatile", "relaxed", "acquire", "release", "acq_rel"];
        let order = self.modifiers.take_any(&strong);
        self.modifiers.ignore(|word| {
            let hints = ["weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"];
            is_scope(word)
                || hints.contains(&word)
                || matches!(word.get(..4), Some("L1::" | "L2::"))
        });
        // A variable's name gives a generic access its state space.
        let implied = match self.scopes.named(base) {
            Some(Symbol::Shared(_) | Symbol::DynamicShared) => StateSpace::Shared,
            Some(Symbol::Slot(_)) => StateSpace::Local,
            _ => StateSpace::Generic,
        };
        Some(Place {
            space: self.state_space().unwrap_or(implied),
            base: self.scopes.source(base, ADDRESS)?,
            offset,
            element: self.modifiers.take_type()?,
            is_strong: order.is_some(),
            releases: matches!(order, Some("release" | "acq_rel")),
        })
    }

    fn atomic(
        &mut self,
        to: Option<&Written<'a>>,
        place: &Written<'a>,
        from: &[Written<'a>],
    ) -> Option<Op> {
        let place = Place {
            is_strong: true,
            ..self.place(place, 1)?
        };
        Some(Op::Atomic {
            to: to.map_or(Some(SINK), |to| self.scopes.destination(to.term()?))?,
            from: self.scopes.sources(from, place.element)?,
            function: compute::reduction(&mut self.modifiers, place.element)?,
            place,
        })
    }

    fn on_address(&mut self, opcode: &str, to: &Written<'a>, from: &Written<'a>) -> Option<Op> {
        let (base, offset) = match *from {
            Written::Address(base, offset) => (base, offset),
            _ => (from.term()?, 0),
        };
        let window = match self.state_space()? {
            StateSpace::Shared => SHARED_WINDOW,
            StateSpace::Local => LOCAL_WINDOW,
            _ => 0,
        };
        if opcode == "isspacep" {
            return self.unary(to, base, move |address| {
                let found = [SHARED_WINDOW, LOCAL_WINDOW]
                    .into_iter()
                    .find(|it| it >> 32 == address >> 32);
                (found.unwrap_or(0) == window).into()
            });
        }
        (self.modifiers.take_type()? == ADDRESS).then_some(())?;
        let addend = match self.modifiers.take("to") {
            true => offset.wrapping_sub(window),
            false => offset.wrapping_add(window),
        };
        self.unary(to, base, move |address| address.wrapping_add(addend))
    }

    fn unary(
        &mut self,
        to: &Written<'a>,
        from: Term<'a>,
        function: impl Fn(u64) -> u64 + Send + Sync + 'static,
    ) -> Option<Op> {
        Some(Op::Compute {
            to: self.scopes.destinations(to)?,
            from: self.scopes.sources(&[Written::Term(from)], ADDRESS)?,
            function: single(move |[a, ..]| function(a)),
            selects: None,
        })
    }

    fn pack(&mut self, to: &Written<'a>, parts: &[Term<'a>]) -> Option<Op> {
        let bits = self.modifiers.take_type()?.bits();
        let bits = bits
            .checked_div(parts.len() as u32)
            .filter(|&bits| bits > 0)?;
        let (ty, parts) = (
            Type::Unsigned(bits),
            parts.iter().copied().map(Written::Term),
        );
        Some(Op::Compute {
            to: self.scopes.destinations(to)?,
            from: self.scopes.sources(&parts.collect::<Vec<_>>(), ty)?,
            function: single(move |parts| {
                let append = |high: u64, &part| high.unbounded_shl(bits) | ty.truncate(part);
                parts.iter().rev().fold(0, append)
            }),
            selects: None,
        })
    }

    /// `rest` is the callee, its arguments if it has any, and the prototype of an indirect call.
    fn call(&mut self, results: &[Term<'a>], rest: &[Written<'a>]) -> Option<Op> {
        let arguments = match rest.get(1) {
            Some(Written::List(arguments)) => self.scopes.slots(arguments)?,
            _ => Vec::new(),
        };
        Some(Op::Call {
            callee: self.scopes.source(rest.first()?.term()?, ADDRESS)?,
            arguments,
            results: self.scopes.slots(results)?,
        })
    }

    fn barrier(&mut self, opcode: &str, operands: &[Written<'a>]) -> Option<Op> {
        self.modifiers.take("cta");
        let kind = self.modifiers.take_any(&["sync", "arrive", "red"])?;
        let (operands, reduction) = match (kind, operands) {
            ("red", [to, middle @ .., predicate]) => {
                let vote = match self.modifiers.take_any(&["and", "or", "popc"])? {
                    "and" => Vote::All,
                    "or" => Vote::Any,
                    _ => Vote::Count,
                };
                self.modifiers.take_type()?;
                let to = self.scopes.destination(to.term()?)?;
                let predicate = self.scopes.source(predicate.term()?, Type::PREDICATE)?;
                (middle, Some((to, vote, predicate)))
            }
            _ => (operands, None),
        };
        let [id, count] = self.scopes.sources(operands, WORD)?;
        Some(Op::Barrier(Barrier {
            id,
            count: (operands.len() == 2).then_some(count),
            waits: kind != "arrive",
            aligned: self.modifiers.take("aligned") || opcode == "bar",
            reduction,
        }))
    }

    fn collective(
        &mut self,
        opcode: &str,
        to: Option<&Written<'a>>,
        from: &[Written<'a>],
    ) -> Option<Op> {
        let (from, members) = match (self.modifiers.take("sync"), from) {
            (true, [from @ .., members]) => {
                (from, Some(self.scopes.source(members.term()?, WORD)?))
            }
            _ => (from, None),
        };
        let mut from = self.scopes.sources(from, WORD)?;
        let modifiers = &mut self.modifiers;
        let ty = modifiers.take_type();
        let exchange = match opcode {
            "shfl" => {
                Exchange::Shuffle(match modifiers.take_any(&["up", "down", "bfly", "idx"])? {
                    "up" => Shuffle::Up,
                    "down" => Shuffle::Down,
                    "bfly" => Shuffle::Butterfly,
                    _ => Shuffle::Index,
                })
            }
            "vote" => Exchange::Vote(
                match modifiers.take_any(&["all", "any", "uni", "ballot"])? {
                    "all" => Vote::All,
                    "any" => Vote::Any,
                    "uni" => Vote::Uniform,
                    _ => Vote::Ballot,
                },
            ),
            "activemask" => {
                from[0] = Operand::Constant(1);
                Exchange::Vote(Vote::Ballot)
            }
            "match" => match modifiers.take_any(&["any", "all"])? {
                "any" => Exchange::MatchAny(ty?),
                _ => Exchange::MatchAll(ty?),
            },
            "redux" => Exchange::Reduce(compute::reduction(
                modifiers,
                ty.filter(|it| it.is_integer())?,
            )?),
            _ => Exchange::Barrier,
        };
        Some(Op::Warp(Collective {
            exchange,
            to: to.map_or(Some([SINK; 2]), |to| self.scopes.destinations(to))?,
            from,
            members,
        }))
    }
}

fn is_scope(word: &str) -> bool {
    matches!(word, "cta" | "cluster" | "gpu" | "sys")
}

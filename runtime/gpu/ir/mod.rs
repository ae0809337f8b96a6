//! The typed, scalar form of one parallel loop.
//!
//! A program is a list of instructions, each of which names at most one value and never changes it. What has to
//! change is a [`Kind::Variable`]. A value may be used outside the block that made it, and is then the last one made.

mod code;
mod evaluate;
mod intervals;

use std::collections::HashMap;

pub(crate) use code::{Code, Term};
pub(crate) use evaluate::{apply, evaluate};
pub(crate) use intervals::Slice;

pub(crate) use crate::launch::LeafType as Ty;
use crate::value::{Class, op};

impl Ty {
    pub const BOOL: Ty = Ty::of::<bool>();
    pub const U8: Ty = Ty::of::<u8>();
    pub const I32: Ty = Ty::of::<i32>();
    pub const U32: Ty = Ty::of::<u32>();
    pub const U64: Ty = Ty::of::<u64>();
    pub const F32: Ty = Ty::of::<f32>();
    pub const F64: Ty = Ty::of::<f64>();

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn bits(self) -> u64 {
        8 * self.size as u64
    }

    pub fn words(self) -> u32 {
        if self.size == 8 { 2 } else { 1 }
    }

    pub fn unsigned(self) -> Ty {
        Ty { class: Class::Unsigned, ..self }
    }

    /// The least and the greatest value of an integer or `bool`.
    pub fn bounds(self) -> (i128, i128) {
        match self.class {
            Class::Signed => (-1 << (self.bits() - 1), (1 << (self.bits() - 1)) - 1),
            Class::Bool => (0, 1),
            _ => (0, (1 << self.bits()) - 1),
        }
    }

    /// Cuts bits to this type, and extends them again as [`Prim::encode`](crate::value::Prim::encode) does.
    pub fn encode(self, bits: u64) -> u64 {
        let spare = 64 - self.bits();
        match self.class {
            Class::Signed => ((bits << spare) as i64 >> spare) as u64,
            Class::Bool => u64::from(bits != 0),
            _ => bits << spare >> spare,
        }
    }

    /// The bits of a float of this type.
    pub fn float(self, value: f64) -> u64 {
        if self.size == 4 { (value as f32).to_bits().into() } else { value.to_bits() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub(crate) u32);

impl Id {
    /// Stands for a missing operand. It is the constant `false`.
    pub(crate) const NONE: Id = Id(0);
}

/// The index of a block. A scope or a loop goes by that of its body.
pub(crate) type Label = u32;

/// Holds the values that are the same in all iterations.
pub(crate) const PROLOGUE: Label = 0;
pub(crate) const BODY: Label = 1;

/// An array that a lowered program indexes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Space {
    /// One of the blocks that the launch is given.
    Global(u32),
    /// So many words for each group of threads, under a number.
    Shared(u32, u32),
    /// The same for each thread.
    Local(u32, u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Constant(u64),
    /// A parameter of the launch, which starts at this word.
    Word(u32),
    /// A row of [`op`].
    Op(u8),
    /// `a * b + c`, and whether it has to be rounded only once.
    Fuse(bool),
    Select,
    /// Rust's `as`; once lowered, only where the value fits.
    Convert,
    Bits,

    Variable,
    Get,
    Set,
    If(Label),
    Scope(Label),
    /// Repeats until something leaves it.
    Loop(Label),
    Leave(Label),

    // Only as staged. A use of a view takes a cell, an offset into the element and perhaps a value.
    /// How far the iteration is along an axis.
    Counter(u8),
    Read(u32),
    Write(u32),
    Update(u32, u8),
    FetchAdd(u32),
    /// Stores the value if the leaf is zero, in one step, and gives what was there.
    Claim(u32),
    /// Keeps a leaf in the journal.
    Keep(u32),
    Mark,
    Rewind,
    Push,
    Pop,
    Depth,
    /// Combines a value into one leaf of the locals that the loop reduces.
    Reduce(u32, u8),
    /// Faults with a report if a condition holds.
    Check(u32),
    Print(u32),

    // Only once lowered.
    Thread,
    Group,
    Groups,
    Parameter(u8),
    /// Calls the function for an operation.
    Call(u8),
    Load(Space),
    Store(Space),
    /// Gives the old value.
    Atomic(Space, u8),
    /// Stores its third operand if it finds its second, and says whether it did.
    Swap(Space),
    Barrier,
}

impl Kind {
    /// Whether the value depends on the operands alone, and nothing else happens.
    pub fn is_pure(self) -> bool {
        use Kind::*;
        matches!(self, Constant(_) | Word(_) | Op(_) | Fuse(_) | Select | Convert | Bits)
            || matches!(self, Counter(_) | Thread | Group | Groups | Parameter(_) | Call(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Inst {
    pub kind: Kind,
    /// Of the result, or else of the value that is stored.
    pub ty: Ty,
    pub args: [Id; 3],
}

#[derive(PartialEq)]
pub(crate) struct Block {
    pub parent: Label,
    pub items: Vec<Id>,
}

pub(crate) struct Program {
    pub insts: Vec<Inst>,
    /// The block of each instruction. Constants, words and variables belong to the prologue, and are not listed there.
    homes: Vec<Label>,
    pub blocks: Vec<Block>,
    /// Where instructions are added.
    pub at: Label,
    known: HashMap<Inst, Id>,
    /// By class and size. Every launch asks for zeros, so they are found without hashing.
    zeros: [[Id; 4]; 4],
}

impl std::ops::Index<Id> for Program {
    type Output = Inst;

    fn index(&self, id: Id) -> &Inst {
        &self.insts[id.0 as usize]
    }
}

impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        self.insts == other.insts && self.blocks == other.blocks
    }
}

impl Default for Program {
    fn default() -> Self {
        let mut program = Program {
            insts: Vec::with_capacity(32),
            homes: Vec::with_capacity(32),
            blocks: [(); 2].map(|()| Block { parent: PROLOGUE, items: Vec::new() }).into(),
            at: BODY,
            known: HashMap::new(),
            zeros: Default::default(),
        };
        program.unlisted(Kind::Constant(0), Ty::BOOL);
        program
    }
}

fn inst(kind: Kind, ty: Ty, operands: &[Id]) -> Inst {
    let mut args = [Id::NONE; 3];
    args[..operands.len()].copy_from_slice(operands);
    Inst { kind, ty, args }
}

impl Program {
    fn push(&mut self, inst: Inst, home: Label) -> Id {
        self.insts.push(inst);
        self.homes.push(home);
        Id(self.insts.len() as u32 - 1)
    }

    /// A word or a variable.
    pub fn unlisted(&mut self, kind: Kind, ty: Ty) -> Id {
        self.push(inst(kind, ty, &[]), PROLOGUE)
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Id {
        let (bits, class, size) = (ty.encode(bits), ty.class as usize, ty.size.ilog2() as usize);
        if bits == 0 {
            if self.zeros[class][size] == Id::NONE && ty != Ty::BOOL {
                self.zeros[class][size] = self.unlisted(Kind::Constant(0), ty);
            }
            return self.zeros[class][size];
        }
        let constant = inst(Kind::Constant(bits), ty, &[]);
        self.known.get(&constant).copied().unwrap_or_else(|| {
            let id = self.push(constant, PROLOGUE);
            self.known.insert(constant, id);
            id
        })
    }

    pub fn value(&self, id: Id) -> Option<u64> {
        if let Kind::Constant(bits) = self[id].kind { Some(bits) } else { None }
    }

    /// Whether a value is the same in all iterations.
    pub fn is_uniform(&self, id: Id) -> bool {
        self.homes[id.0 as usize] == PROLOGUE
    }

    /// Adds an instruction that is not pure.
    pub fn effect(&mut self, kind: Kind, ty: Ty, operands: &[Id]) -> Id {
        self.listed(inst(kind, ty, operands), self.at)
    }

    fn listed(&mut self, inst: Inst, home: Label) -> Id {
        let id = self.push(inst, home);
        self.blocks[home as usize].items.push(id);
        id
    }

    /// Adds a pure instruction, unless its value is known or has been computed on every way here.
    pub fn pure(&mut self, kind: Kind, ty: Ty, operands: &[Id]) -> Id {
        let inst = inst(kind, ty, operands);
        if let Some(id) = self.simplified(inst, operands) {
            return id;
        }
        if let Some(&id) = self.known.get(&inst)
            && self.enclosing().any(|block| block == self.homes[id.0 as usize])
        {
            return id;
        }
        let is_uniform = !operands.is_empty() && operands.iter().all(|&id| self.is_uniform(id));
        let id = self.listed(inst, if is_uniform { PROLOGUE } else { self.at });
        self.known.insert(inst, id);
        id
    }

    pub fn op(&mut self, code: u8, a: Id, b: Id) -> Id {
        let code = match code {
            op::WRAPPING_ADD => op::ADD,
            op::WRAPPING_SUB => op::SUB,
            op::WRAPPING_MUL => op::MUL,
            code => code,
        };
        self.pure(Kind::Op(code), if code <= op::EQ { Ty::BOOL } else { self[a].ty }, &[a, b])
    }

    /// The current block and those around it.
    pub fn enclosing(&self) -> impl Iterator<Item = Label> {
        let outer = |&block: &Label| (block != PROLOGUE).then(|| self.blocks[block as usize].parent);
        std::iter::successors(Some(self.at), outer)
    }

    /// Adds a branch, a scope or a loop, and gives its body.
    pub fn open(&mut self, kind: fn(Label) -> Kind, condition: Id) -> Label {
        let label = self.blocks.len() as Label;
        self.blocks.push(Block { parent: self.at, items: Vec::new() });
        self.effect(kind(label), Ty::BOOL, &[condition]);
        label
    }

    fn simplified(&mut self, inst: Inst, operands: &[Id]) -> Option<Id> {
        let (Inst { kind, ty, args: [a, b, c] }, values) = (inst, inst.args.map(|id| self.value(id)));
        if let ([Some(x), Some(y), Some(z)], false) = (values, operands.is_empty()) {
            let bits = evaluate(&inst, self[a].ty, [x, y, z]);
            return Some(self.constant(ty, bits));
        }
        // A float is unchanged by adding a negative zero, but not a positive one.
        let (zero, one) = if ty.is_float() { (ty.float(-0.0), ty.float(1.0)) } else { (0, 1) };
        let all = ty.encode(!0);
        match (kind, values) {
            (Kind::Convert | Kind::Bits, _) if self[a].ty == ty => Some(a),
            (Kind::Bits, _) if self[a].kind == Kind::Bits => Some(self.pure(kind, ty, &[self[a].args[0]])),
            (Kind::Select, [Some(condition), ..]) => Some(if condition != 0 { b } else { c }),
            (Kind::Select, _) if b == c => Some(b),
            (Kind::Op(op::NOT), _) if self[a].kind == kind => Some(self[a].args[0]),
            (Kind::Op(code), [x, y, _]) => {
                let (neutral, commutes) = match code {
                    op::ADD | op::OR | op::XOR => (zero, true),
                    op::SUB | op::SHL | op::SHR => (0, false),
                    op::MUL => (one, true),
                    op::DIV => (one, false),
                    op::AND => (all, true),
                    _ => return None,
                };
                let absorbing = match code {
                    op::AND | op::MUL if !ty.is_float() => Some(0),
                    op::OR => Some(all),
                    _ => None,
                };
                if y == Some(neutral) || x.is_some() && x == absorbing {
                    Some(a)
                } else {
                    (commutes && x == Some(neutral) || y.is_some() && y == absorbing).then_some(b)
                }
            }
            _ => None,
        }
    }
}

/// The parameter of type `ty` that starts at word `at`.
pub(crate) fn word(words: &[u32], at: u32, ty: Ty) -> u64 {
    let part = |k: u32| u64::from(words[(at + k) as usize]) << (32 * k);
    ty.encode((0..ty.words()).map(part).sum())
}

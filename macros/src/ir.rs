//! The untyped, structured form of a kernel or `#[func]`.
//!
//! 1. Every operand is a variable, and variables are numbered apart, so there is no shadowing.
//! 2. An operand of an [`Expr`] does not change between its definition and its use: lowering copies a mutable
//!    variable when it reads it.
//! 3. References are gone. A borrow is a [`Place`], and a `&mut` argument is copied in and out.
//! 4. `break`, `continue` and `return` are all [`Stmt::Exit`], which is always last in its block.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use proc_macro2::{Ident, Span, TokenStream};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub usize);

/// Names a [`Stmt::Block`] or a [`Stmt::Loop`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(pub usize);

impl Label {
    /// For a loop that only its header leaves. Lowering never gives it out.
    pub const SPARE: Label = Label(0);
}

#[derive(Clone)]
pub struct VarInfo {
    /// `None` for a temporary.
    pub name: Option<String>,
    pub span: Span,
    /// A parameter that is a reference. Only these can be or hold fields.
    pub borrowed: bool,
}

#[derive(Default)]
pub struct Vars(Vec<VarInfo>);

impl Vars {
    pub fn add(&mut self, info: VarInfo) -> Var {
        self.0.push(info);
        Var(self.0.len() - 1)
    }
}

impl Index<Var> for Vars {
    type Output = VarInfo;
    fn index(&self, var: Var) -> &VarInfo {
        &self.0[var.0]
    }
}

pub struct Function {
    pub vars: Vars,
    pub params: Vec<Var>,
    pub body: Block,
    pub result: Var,
    /// The variables that depend on which iteration of a parallel loop is running.
    pub varying: BTreeSet<Var>,
    /// The loops to write out, each with a constant that bounds its length.
    pub unrolled: BTreeMap<Label, TokenStream>,
}

pub type Block = Vec<Stmt>;

#[derive(Clone)]
pub struct Place {
    pub root: Var,
    pub steps: Vec<Step>,
    pub span: Span,
}

#[derive(Clone)]
pub enum Step {
    Member(syn::Member),
    /// A member of the variant or struct that a path names.
    Variant(syn::Path, syn::Member),
    /// With the source text of what is indexed, for messages.
    Index {
        index: Var,
        of: String,
        span: Span,
    },
}

impl Place {
    pub fn whole(root: Var, span: Span) -> Self {
        Place { root, steps: Vec::new(), span }
    }

    pub fn indices(&self) -> impl Iterator<Item = Var> + '_ {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Index { index, .. } = step { Some(*index) } else { None })
    }

    /// The part of the place that comes before any index.
    pub fn members(&self) -> Place {
        let steps = self.steps.iter().take_while(|step| matches!(step, Step::Member(_))).cloned().collect();
        Place { root: self.root, steps, span: self.span }
    }

    /// Whether `other` lies within a place that is made of members alone.
    pub fn holds(&self, other: &Place) -> bool {
        let same = |pair: (&Step, &Step)| matches!(pair, (Step::Member(a), Step::Member(b)) if a == b);
        self.root == other.root
            && self.steps.len() <= other.steps.len()
            && self.steps.iter().zip(&other.steps).all(same)
    }

    /// Whether it leads through a variant, the way to whose member borrows the root mutably, even to read it.
    pub fn has_variant(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Variant(..)))
    }

    /// Whether the place may be in a field.
    pub fn reaches_field(&self, vars: &Vars) -> bool {
        vars[self.root].borrowed && self.indices().next().is_some()
    }
}

#[derive(Clone)]
pub enum Stmt {
    Let(Var, Option<Box<syn::Type>>, Expr),
    Assign(Place, Var),
    Update(Place, UpdateOp, Operand),
    If(Var, Block, Block),
    /// A branch on a constant of the host, of which only one arm is compiled.
    IfConst(TokenStream, Block, Block),
    Block(Label, Block),
    /// Repeats until an exit. The variable is the range that it runs over, if there is one.
    Loop(Label, Option<Var>, Block),
    /// Leaves a block or loop.
    Exit(Label),
    Parallel(Parallel),
    /// Statements that can see some `const`s or other items.
    Scope(TokenStream, Block),
    /// Prints or faults. The closure takes the variable's value in one lane.
    Report(Report, Var, TokenStream, Span),
    /// Has rustc check a variable's type; nothing runs.
    Check(Var, Check, Span),
    /// Statements that rustc sees, to infer types from, and that never run.
    Unused(Block),
    Back(Back),
}

/// A statement that only an adjoint has. Its places are in adjoints.
#[derive(Clone)]
pub enum Back {
    Add(Place, Var),
    /// Declares a variable with what a place holds, and leaves zero there.
    Take(Var, Place),
    /// The pullback of an operation or a call, from the adjoint of its result to one for each operand.
    Call {
        call: Expr,
        span: Span,
        result: Option<Var>,
        seed: Option<Var>,
        shares: Vec<Option<Share>>,
    },
    /// The pullback of an update. That of `Min` or `Max` needs the place's old value.
    Update {
        adjoint: Place,
        op: UpdateOp,
        operand: Operand,
        old: Option<Var>,
        shares: Vec<Option<Share>>,
    },
    /// Declares a stack, which is not a value: it is the same in all lanes, and no join copies it.
    Stack(Var),
    Push(Var, Vec<Var>),
    /// Declares the values of the latest push, and whether a lane took part in it.
    Pop {
        stack: Var,
        on: Var,
        values: Vec<Var>,
    },
}

impl Back {
    pub fn changes_adjoints(&self) -> bool {
        !matches!(self, Back::Stack(_) | Back::Push(..) | Back::Pop { .. })
    }
}

/// Where the adjoint of an operand goes.
#[derive(Clone)]
pub struct Share {
    pub place: Place,
    /// Whether the call may have overwritten the operand.
    pub written: bool,
}

/// Whether an [`Expr::Op`] can pass a derivative on.
pub fn has_pullback(op: &str) -> bool {
    matches!(
        op,
        "add"
            | "sub"
            | "mul"
            | "div"
            | "rem"
            | "neg"
            | "cast"
            | "from"
            | "choose"
            | "from_start"
            | "from_end"
    ) || matches!(op, "product_add" | "product_sub" | "add_product" | "sub_product")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Print,
    Fail,
}

#[derive(Clone)]
pub enum Check {
    /// It is a tuple of this many members.
    Tuple(usize),
    /// These arms of a `match` fit it and leave nothing out.
    Arms(TokenStream),
    /// This pattern fits it and cannot fail.
    Let(TokenStream),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum UpdateOp {
    Add,
    Sub,
    Min,
    Max,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Value(Var),
    /// Kept apart so that it can fuse with the sum.
    Product(Var, Var),
}

impl Operand {
    pub fn vars(self) -> Vec<Var> {
        match self {
            Operand::Value(value) => vec![value],
            Operand::Product(a, b) => vec![a, b],
        }
    }
}

/// The type that a literal takes.
#[derive(Clone)]
pub enum LiteralType {
    /// Whatever the context demands.
    Inferred,
    /// That of a variable's components.
    Like(Var),
    Named(Ident),
}

#[derive(Clone)]
pub enum Expr {
    /// A constant expression of the host.
    Constant(TokenStream),
    Int(i128, LiteralType),
    /// Arithmetic on unsuffixed float literals.
    Float(TokenStream, LiteralType),
    /// Assigned before it is read.
    Unset,
    Read(Place),
    /// An item of a constant array, vector or matrix.
    LookUp(syn::ExprPath, Var),
    /// Any value of the place's type; nothing is read.
    Sample(Place),
    /// The length of an array, which is in its type; nothing is read.
    Length(Place),
    Tuple(Vec<Var>),
    Array(Vec<Var>),
    Repeat(Var, Box<syn::Expr>),
    Record(Record),
    /// Whether a value is of the variant in a pattern that binds nothing.
    Is(Var, TokenStream),
    /// The `K` parts of an array, a vector or a loop index.
    Parts(Var, usize),
    /// A function of the runtime, with its leading generic arguments.
    Op(&'static str, TokenStream, Vec<Var>),
    Call(Callee, Vec<Argument>),
    FetchAdd(Place, Var),
    /// Whether a [`Back::Stack`] is.
    IsEmpty(Var),
    /// `left && { block; right }`, or `||`. The block assigns nothing outside itself and has no exit.
    ShortCircuit {
        or: bool,
        left: Var,
        block: Block,
        right: Var,
    },
}

/// A struct or a variant, built from its members.
#[derive(Clone)]
pub struct Record {
    pub path: syn::Path,
    pub members: Vec<(syn::Member, Var)>,
    /// What follows `..`.
    pub base: Option<Var>,
    pub braced: bool,
}

#[derive(Clone)]
pub enum Callee {
    Func(syn::Path),
    Associated(syn::ExprPath),
    /// The receiver is the first argument.
    Method(Ident, Option<syn::AngleBracketedGenericArguments>),
}

impl Callee {
    /// After a capitalised segment, a function is an associated one.
    pub fn of_path(path: &syn::ExprPath) -> Self {
        let owner = path.path.segments.iter().nth_back(1);
        if path.qself.is_some()
            || owner.is_some_and(|ty| ty.ident.to_string().starts_with(char::is_uppercase))
        {
            Callee::Associated(path.clone())
        } else {
            Callee::Func(path.path.clone())
        }
    }
}

#[derive(Clone)]
pub enum Argument {
    Value(Var),
    Shared(Place),
    Mutable(Place),
    /// A receiver that is written if the method takes `&mut self`, which only rustc knows.
    Lent(Place),
}

impl Argument {
    pub fn place(&self) -> Option<&Place> {
        match self {
            Argument::Value(_) => None,
            Argument::Shared(place) | Argument::Mutable(place) | Argument::Lent(place) => Some(place),
        }
    }

    /// The place, if the call may change it.
    pub fn written(&self) -> Option<&Place> {
        self.place().filter(|_| !matches!(self, Argument::Shared(_)))
    }

    pub fn root(&self) -> Var {
        match self {
            Argument::Value(root) => *root,
            Argument::Shared(place) | Argument::Mutable(place) | Argument::Lent(place) => place.root,
        }
    }
}

/// What a parallel loop is for, as the runtime's `Role` explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Forward,
    Rehearsal,
    Adjoint,
}

#[derive(Clone)]
pub struct Parallel {
    pub span: Span,
    pub role: Role,
    pub domain: Var,
    pub item: Var,
    pub body: Block,
    /// The parameters in `#[shared(..)]`, or members of them.
    pub shared: Vec<Place>,
    /// Filled in by `access`.
    pub crossing: Crossing,
}

/// What passes between a parallel loop and the serial code around it.
#[derive(Clone, Default)]
pub struct Crossing {
    /// Each outer variable that the loop mentions.
    pub captures: Vec<Var>,
    /// The parameters, or members of them, whose fields the loop may write. None lies within another.
    pub written: Vec<Place>,
    /// The adjoints of parameters, whose fields are gradients.
    pub gradients: BTreeSet<Var>,
    pub reductions: Vec<Reduction>,
    pub survey: Survey,
    /// Written parameters that call for a survey if a method of theirs, such as `len`, is the user's own.
    pub asked: BTreeSet<Var>,
    /// If the loop's index only ever picks one cell of some parameters, which have no other use: those.
    pub pointwise: BTreeSet<Var>,
    pub pace: Pace,
}

/// How a parallel loop fares one iteration at a time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// It only moves cells, with a few operators.
    #[default]
    Bare,
    /// It does so little that this hardly counts beside a loop that walks.
    Light,
    /// Light, and a little better than on lanes, since none of its accesses is a run.
    Gathers,
    /// Better than on lanes, since each iteration walks along cells of its own and does little else.
    Walks,
    NeedsLanes,
}

/// A local from before the loop, or a member of one, whose updates in the loop go to `partial` instead.
#[derive(Clone)]
pub struct Reduction {
    pub local: Place,
    pub partial: Var,
    pub op: UpdateOp,
}

/// When the launch must look at how the loop uses its fields.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Survey {
    #[default]
    Never,
    /// Only to tell the race detector what to watch.
    WhenChecked,
    Always,
}

impl Stmt {
    /// The blocks directly inside this statement.
    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Stmt::If(_, then, otherwise) | Stmt::IfConst(_, then, otherwise) => vec![then, otherwise],
            Stmt::Block(_, block)
            | Stmt::Loop(_, _, block)
            | Stmt::Scope(_, block)
            | Stmt::Unused(block)
            | Stmt::Parallel(Parallel { body: block, .. })
            | Stmt::Let(_, _, Expr::ShortCircuit { block, .. }) => vec![block],
            _ => Vec::new(),
        }
    }

    /// The places that this statement itself names, outside an adjoint.
    pub fn places(&self) -> Vec<&Place> {
        match self {
            Stmt::Assign(place, _) | Stmt::Update(place, ..) => vec![place],
            Stmt::Let(
                _,
                _,
                Expr::Read(place) | Expr::Sample(place) | Expr::Length(place) | Expr::FetchAdd(place, _),
            ) => {
                vec![place]
            }
            Stmt::Let(_, _, Expr::Call(_, arguments)) => {
                arguments.iter().filter_map(Argument::place).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Stmt::If(_, then, otherwise) | Stmt::IfConst(_, then, otherwise) => vec![then, otherwise],
            Stmt::Block(_, block)
            | Stmt::Loop(_, _, block)
            | Stmt::Scope(_, block)
            | Stmt::Unused(block)
            | Stmt::Parallel(Parallel { body: block, .. })
            | Stmt::Let(_, _, Expr::ShortCircuit { block, .. }) => vec![block],
            _ => Vec::new(),
        }
    }
}

/// The number of statements that start the body of a loop over a range. The last declares its item.
pub const HEADER: usize = 6;

/// A sequential loop that runs `body` for each `item` of `range`.
///
/// It moves on before the body runs. That keeps the counter out of the joins inside it, so it stays the same in
/// all lanes.
pub fn loop_over(vars: &mut Vars, label: Label, range: Var, item: Var, body: Block) -> Block {
    let span = vars[range].span;
    let [state, now, more, next] = [(); 4].map(|()| vars.add(VarInfo { name: None, span, borrowed: false }));
    let op = |var, name, operands| Stmt::Let(var, None, Expr::Op(name, TokenStream::new(), operands));
    let header: [Stmt; HEADER] = [
        Stmt::Let(now, None, Expr::Read(Place::whole(state, span))),
        op(more, "more", vec![range, now]),
        Stmt::If(more, Vec::new(), vec![Stmt::Exit(label)]),
        op(next, "advance", vec![range, now]),
        Stmt::Assign(Place::whole(state, span), next),
        op(item, "item", vec![range, now]),
    ];
    vec![
        op(state, "begin", vec![range]),
        Stmt::Loop(label, Some(range), header.into_iter().chain(body).collect()),
    ]
}

/// Calls `visit` on every statement, outer ones first.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks().into_iter().for_each(|inner| walk(inner, visit));
    }
}

pub fn has_parallel(block: &[Stmt]) -> bool {
    let mut found = false;
    walk(block, &mut |stmt| found |= matches!(stmt, Stmt::Parallel(_)));
    found
}

pub fn walk_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks_mut().into_iter().for_each(|inner| walk_mut(inner, visit));
    }
}

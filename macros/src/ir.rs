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
        let same = |pair| matches!(pair, (&Step::Member(ref a), &Step::Member(ref b)) if a == b);
        self.root == other.root
            && self.steps.len() <= other.steps.len()
            && self.steps.iter().zip(&other.steps).all(same)
    }

    /// Whether the place may be in a field.
    pub fn reaches_field(&self, vars: &Vars) -> bool {
        vars[self.root].borrowed && self.indices().next().is_some()
    }
}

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
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Print,
    Fail,
}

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

/// The type that a literal takes.
#[derive(Clone)]
pub enum LiteralType {
    /// Whatever the context demands.
    Inferred,
    /// That of a variable's components.
    Like(Var),
    Named(Ident),
}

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
    /// `left && { block; right }`, or `||`. The block assigns nothing outside itself and has no exit.
    ShortCircuit {
        or: bool,
        left: Var,
        block: Block,
        right: Var,
    },
}

/// A struct or a variant, built from its members.
pub struct Record {
    pub path: syn::Path,
    pub members: Vec<(syn::Member, Var)>,
    /// What follows `..`.
    pub base: Option<Var>,
    pub braced: bool,
}

pub enum Callee {
    Func(syn::Path),
    Associated(syn::ExprPath),
    /// The receiver is the first argument.
    Method(Ident, Option<syn::AngleBracketedGenericArguments>),
}

pub enum Argument {
    Value(Var),
    Shared(Place),
    Mutable(Place),
    /// A receiver that is written if the method takes `&mut self`, which only rustc knows.
    Lent(Place),
}

pub struct Parallel {
    pub span: Span,
    pub domain: Var,
    pub item: Var,
    pub body: Block,
    /// The parameters in `#[shared(..)]`, or members of them.
    pub shared: Vec<Place>,
    /// Filled in by `access`.
    pub crossing: Crossing,
}

/// What passes between a parallel loop and the serial code around it.
#[derive(Default)]
pub struct Crossing {
    /// Each outer variable that the loop mentions.
    pub captures: Vec<Var>,
    /// The parameters, or members of them, whose fields the loop may write. None lies within another.
    pub written: Vec<Place>,
    pub reductions: Vec<Reduction>,
    pub survey: Survey,
    /// Written parameters that call for a survey if a method of theirs, such as `len`, is the user's own.
    pub asked: BTreeSet<Var>,
}

/// A local from before the loop, or a member of one, whose updates in the loop go to `partial` instead.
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
            | Stmt::Parallel(Parallel { body: block, .. })
            | Stmt::Let(_, _, Expr::ShortCircuit { block, .. }) => vec![block],
            _ => Vec::new(),
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Stmt::If(_, then, otherwise) | Stmt::IfConst(_, then, otherwise) => vec![then, otherwise],
            Stmt::Block(_, block)
            | Stmt::Loop(_, _, block)
            | Stmt::Scope(_, block)
            | Stmt::Parallel(Parallel { body: block, .. })
            | Stmt::Let(_, _, Expr::ShortCircuit { block, .. }) => vec![block],
            _ => Vec::new(),
        }
    }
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

//! What some statements do to the world outside them, and roughly what they cost.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::Span;

use crate::ir::{Argument, Back, Callee, Expr, Label, LiteralType, Place, Stmt, Vars, walk};
use crate::ir::{Parallel, Share, Var};

#[derive(Default)]
pub struct Uses {
    pub read: BTreeSet<Var>,
    /// The places that are read, up to their first index.
    pub reads: Vec<Place>,
    /// Changed in any way.
    pub written: BTreeSet<Var>,
    /// The places that are changed, up to their first index.
    pub changes: Vec<Place>,
    /// Changed other than by an update, and where that first happens.
    pub assigned: BTreeMap<Var, Span>,
    /// Used for their type alone.
    pub sampled: BTreeSet<Var>,
    /// The outer labels that are left.
    pub exits: BTreeSet<Label>,
}

impl Uses {
    pub fn of(block: &[Stmt], vars: &Vars) -> Uses {
        let mut finder =
            Finder { uses: Uses::default(), vars, declared: BTreeSet::new(), labels: BTreeSet::new() };
        walk(block, &mut |stmt| finder.stmt(stmt));
        let Finder { mut uses, declared, labels, .. } = finder;
        uses.read = &uses.read - &declared;
        uses.reads.retain(|place| !declared.contains(&place.root));
        uses.assigned.retain(|var, _| !declared.contains(var));
        uses.written = &uses.written - &declared;
        uses.changes.retain(|place| !declared.contains(&place.root));
        uses.sampled = &uses.sampled - &declared;
        uses.exits = &uses.exits - &labels;
        uses
    }

    /// Each time that one statement reads or writes a variable, leaving out the blocks inside it. The root of a place
    /// counts even if only its type is wanted, since the place's indices are still checked.
    pub fn operands(stmt: &Stmt, vars: &Vars) -> Vec<Var> {
        let mut finder =
            Finder { uses: Uses::default(), vars, declared: BTreeSet::new(), labels: BTreeSet::new() };
        finder.stmt(stmt);
        let sampled = match stmt {
            Stmt::Let(_, _, Expr::Sample(place) | Expr::Length(place)) => Some(place),
            _ => None,
        };
        finder.uses.reads.iter().chain(&finder.uses.changes).chain(sampled).map(|place| place.root).collect()
    }
}

struct Finder<'a> {
    uses: Uses,
    vars: &'a Vars,
    declared: BTreeSet<Var>,
    labels: BTreeSet<Label>,
}

impl Finder<'_> {
    fn read(&mut self, operands: impl IntoIterator<Item = Var>) {
        for var in operands {
            self.uses.read.insert(var);
            self.uses.reads.push(Place::whole(var, self.vars[var].span));
        }
    }

    fn read_place(&mut self, place: &Place) {
        self.uses.read.insert(place.root);
        self.uses.reads.push(place.members());
        self.read(place.indices());
    }

    fn update(&mut self, place: &Place) {
        self.uses.written.insert(place.root);
        self.uses.changes.push(place.members());
        self.read(place.indices());
    }

    fn assign(&mut self, place: &Place) {
        self.uses.assigned.entry(place.root).or_insert(place.span);
        self.update(place);
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Let(var, _, expr) => {
                self.declared.insert(*var);
                self.expr(expr);
            }
            Stmt::Assign(place, value) => {
                self.assign(place);
                self.read([*value]);
            }
            Stmt::Update(place, _, operand) => {
                self.update(place);
                self.read(operand.vars());
            }
            Stmt::If(var, ..) | Stmt::Report(_, var, ..) => self.read([*var]),
            Stmt::Check(var, ..) => _ = self.uses.sampled.insert(*var),
            Stmt::Block(label, _) | Stmt::Loop(label, ..) => _ = self.labels.insert(*label),
            Stmt::Exit(label) => _ = self.uses.exits.insert(*label),
            Stmt::Parallel(Parallel { domain, item, crossing, .. }) => {
                self.read([*domain]);
                self.declared.insert(*item);
                for reduction in &crossing.reductions {
                    self.declared.insert(reduction.partial);
                    self.update(&reduction.local);
                }
            }
            Stmt::Back(back) => self.back(back),
            Stmt::Scope(..) | Stmt::IfConst(..) | Stmt::Unused(_) => {}
        }
    }

    fn back(&mut self, back: &Back) {
        let shares: &[Option<Share>] = match back {
            Back::Add(place, share) => {
                self.update(place);
                return self.read([*share]);
            }
            Back::Take(taken, place) => {
                self.declared.insert(*taken);
                return self.assign(place);
            }
            Back::Call { call, shares, .. } => {
                self.expr(call);
                shares
            }
            Back::Update { adjoint, operand, old, shares, .. } => {
                if old.is_some() {
                    self.assign(adjoint)
                } else {
                    self.read_place(adjoint)
                }
                self.read(operand.vars());
                shares
            }
            Back::Stack(_) => return,
            Back::Push(_, values) => return self.read(values.iter().copied()),
            Back::Pop { on, values, .. } => return self.declared.extend(values.iter().chain([on])),
        };
        shares.iter().flatten().for_each(|share| self.update(&share.place));
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Int(_, LiteralType::Like(var)) | Expr::Float(_, LiteralType::Like(var)) => {
                self.uses.sampled.insert(*var);
            }
            Expr::Constant(_) | Expr::Int(..) | Expr::Float(..) | Expr::Unset | Expr::IsEmpty(_) => {}
            Expr::Read(place) => self.read_place(place),
            Expr::Sample(place) | Expr::Length(place) => {
                self.uses.sampled.insert(place.root);
                self.read(place.indices());
            }
            Expr::Tuple(items) | Expr::Array(items) | Expr::Op(_, _, items) => {
                self.read(items.iter().copied())
            }
            Expr::LookUp(_, var) | Expr::Repeat(var, _) | Expr::Parts(var, _) | Expr::Is(var, _) => {
                self.read([*var])
            }
            Expr::Record(record) => {
                self.read(record.members.iter().map(|member| member.1).chain(record.base))
            }
            Expr::Call(_, arguments) => {
                for argument in arguments {
                    match argument {
                        Argument::Value(var) => self.read([*var]),
                        Argument::Shared(place) => self.read_place(place),
                        Argument::Mutable(place) | Argument::Lent(place) => self.assign(place),
                    }
                }
            }
            Expr::FetchAdd(place, value) => {
                self.assign(place);
                self.read([*value]);
            }
            Expr::ShortCircuit { left, right, .. } => self.read([*left, *right]),
        }
    }
}

/// Methods of the runtime that take an instruction or two.
pub const CHEAP_METHODS: &[&str] =
    &["abs", "min", "max", "floor", "ceil", "copysign", "wrapping_add", "wrapping_mul"];
/// What any other call is taken to cost.
const CALL_COST: usize = 12;

/// A rough count of instructions, or `None` for a loop.
fn cost(block: &[Stmt]) -> Option<usize> {
    let mut total = Some(0);
    walk(block, &mut |stmt| {
        let own = match stmt {
            Stmt::Loop(..) | Stmt::Parallel(_) => None,
            Stmt::Let(_, _, Expr::Op("div" | "rem", ..)) => Some(4),
            Stmt::Let(_, _, Expr::Call(callee, _)) => Some(if is_cheap(callee) { 1 } else { CALL_COST }),
            Stmt::Let(_, _, Expr::Read(place))
            | Stmt::Assign(place, _)
            | Stmt::Back(Back::Add(place, _) | Back::Take(_, place)) => Some(place.indices().count()),
            Stmt::Let(_, _, Expr::Op("adjoint_of", ..)) => Some(0),
            Stmt::Back(_) => Some(1),
            Stmt::Let(_, _, Expr::Op(..)) | Stmt::Update(..) | Stmt::If(..) => Some(1),
            _ => Some(0),
        };
        total = total.zip(own).map(|(total, own)| total + own);
    });
    total
}

pub fn is_cheap(callee: &Callee) -> bool {
    matches!(callee, Callee::Method(name, _) if CHEAP_METHODS.iter().any(|cheap| name == cheap))
}

/// Whether a block is harmless with no lane on, and cheaper to run that way than to test for.
pub fn is_short(block: &[Stmt], vars: &Vars) -> bool {
    let mut harmless = true;
    walk(block, &mut |stmt| {
        harmless &= match stmt {
            Stmt::Let(_, _, Expr::Read(place) | Expr::Sample(place))
            | Stmt::Assign(place, _)
            | Stmt::Update(place, ..) => !place.reaches_field(vars),
            Stmt::Let(_, _, Expr::Call(callee, arguments)) => {
                is_cheap(callee) && arguments.iter().all(|argument| matches!(argument, Argument::Value(_)))
            }
            Stmt::Let(_, _, Expr::FetchAdd(..) | Expr::Op("rewind", ..)) => false,
            Stmt::Let(..) | Stmt::Exit(_) | Stmt::Check(..) | Stmt::IfConst(..) => true,
            _ => false,
        };
    });
    harmless && cost(block).is_some_and(|cost| cost <= 6)
}

/// The cost of a block, if nothing in it can hide a loop.
pub fn bounded_cost(block: &[Stmt]) -> Option<usize> {
    let mut opaque = false;
    walk(block, &mut |stmt| {
        opaque |= matches!(
            stmt,
            Stmt::Let(_, _, Expr::Call(callee, _)) | Stmt::Back(Back::Call { call: Expr::Call(callee, _), .. }) if !crate::methods::is_built_in(callee)
        ) || matches!(stmt, Stmt::Report(..));
    });
    cost(block).filter(|_| !opaque)
}

/// Whether the body of a parallel loop is small enough that masks are much of its time, and a second copy
/// of it is little to compile.
pub fn is_small_body(block: &[Stmt]) -> bool {
    cost(block).is_some_and(|cost| cost <= 48)
}

/// Whether a loop stores to each field that it writes in one statement, outside any inner loop, and never reads it.
pub fn only_stores(Parallel { body, crossing, .. }: &Parallel, vars: &Vars) -> bool {
    let (uses, mut stores, mut repeated) = (Uses::of(body, vars), Vec::new(), BTreeSet::new());
    walk(body, &mut |stmt| match stmt {
        Stmt::Assign(place, _) => stores.push(place),
        Stmt::Loop(_, _, inner) => repeated.extend(Uses::of(inner, vars).written),
        _ => {}
    });
    let is_stored_once = |field: &Place| {
        let overlaps = |other: &&Place| field.holds(other) || other.holds(field);
        !uses.reads.iter().any(|read| overlaps(&read))
            && !repeated.contains(&field.root)
            && uses.changes.iter().filter(overlaps).count() == 1
            && stores.iter().any(overlaps)
    };
    !crossing.written.is_empty() && crossing.written.iter().all(is_stored_once)
}

/// The number of iterations of a range between two literals.
pub fn literal_length(range: Var, definitions: &BTreeMap<Var, &Expr>) -> Option<i128> {
    let literal = |var| match definitions.get(var)? {
        Expr::Int(value, _) => Some(*value),
        Expr::Constant(tokens) => {
            syn::parse_str::<syn::LitInt>(&tokens.to_string().replace(' ', "")).ok()?.base10_parse().ok()
        }
        _ => None,
    };
    let Expr::Op(name @ ("range" | "range_inclusive"), _, ends) = definitions.get(&range)? else {
        return None;
    };
    Some(literal(&ends[1])?.saturating_sub(literal(&ends[0])?).saturating_add((*name != "range").into()))
}

pub fn definitions(block: &[Stmt]) -> BTreeMap<Var, &Expr> {
    let mut found = BTreeMap::new();
    walk(block, &mut |stmt| {
        if let Stmt::Let(var, _, expr) = stmt {
            found.insert(*var, expr);
        }
    });
    found
}

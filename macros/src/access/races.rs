//! Refuses the races that the source alone proves possible.
//!
//! Two uses of a field, of which one writes, are fine if they name different members or slices, if both
//! carry every loop variable in the same position, or if their order does not matter. The runtime's `Plan`
//! applies the same rule to what is known only at launch.

use std::collections::BTreeMap;

use proc_macro2::Span;
use syn::Error;

use super::symbols::{Symbol, Symbols};
use crate::Errors;
use crate::ir::{Argument, Callee, Expr, Parallel, Place, Step, Stmt, Survey, UpdateOp, Vars, walk};
use crate::methods::{ABOUT_FIELDS, is_among};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Store,
    Update(UpdateOp),
    FetchAdd,
    /// Read, and perhaps stored again, by a call.
    Lent,
}

#[derive(PartialEq)]
enum Key {
    Member(String),
    Index(Symbol),
}

/// One use of a field that the loop writes.
struct Access {
    /// Up to its first index.
    field: Place,
    kind: Kind,
    span: Span,
    /// By step of the place, and by axis within the step.
    keys: BTreeMap<(usize, usize), Key>,
    /// Whether the keys rest on something that only the survey can confirm.
    guessed: bool,
}

impl Access {
    fn new(place: &Place, kind: Kind, symbols: &Symbols) -> Self {
        let kind = if kind == Kind::Update(UpdateOp::Sub) { Kind::Update(UpdateOp::Add) } else { kind };
        let mut access =
            Access { field: place.members(), kind, span: place.span, keys: BTreeMap::new(), guessed: false };
        for (at, step) in place.steps.iter().enumerate() {
            match step {
                Step::Member(member) | Step::Variant(_, member) => {
                    _ = access.keys.insert((at, 0), Key::Member(quote::quote!(#member).to_string()))
                }
                Step::Index { index, .. } => access.add((at, 0), symbols.get(*index), symbols.rank),
            }
        }
        access
    }

    fn add(&mut self, (at, axis): (usize, usize), symbol: Symbol, rank: Option<usize>) {
        match symbol {
            Symbol::Likely(inner) => {
                self.guessed = true;
                self.add((at, axis), *inner, rank);
            }
            Symbol::List(items) => {
                items.into_iter().enumerate().for_each(|(k, item)| self.add((at, k), item, rank))
            }
            symbol => {
                // Without a pattern, `p.x` and `p.y` may or may not be all of `p`.
                self.guessed |= rank.is_none() && matches!(symbol, Symbol::Axis(_));
                self.keys.insert((at, axis), Key::Index(symbol));
            }
        }
    }

    /// The positions that hold axis `k` of the loop's index.
    fn positions_of(&self, k: usize) -> impl Iterator<Item = (usize, usize)> {
        self.keys.iter().filter_map(move |(&(at, axis), key)| match key {
            Key::Index(Symbol::Item) => Some((at, axis + k)),
            Key::Index(Symbol::Axis(held)) if *held == k => Some((at, axis)),
            _ => None,
        })
    }

    fn axes(&self) -> usize {
        let axis = |key: &Key| if let Key::Index(Symbol::Axis(k)) = key { k + 1 } else { 1 };
        self.keys.values().map(axis).max().unwrap_or(1)
    }

    fn meets_only_itself(&self, other: &Access, rank: Option<usize>) -> bool {
        let rank = rank.unwrap_or(self.axes().max(other.axes()));
        (0..rank).all(|k| self.positions_of(k).any(|here| other.positions_of(k).any(|there| here == there)))
    }

    fn pairs<'a>(&'a self, other: &'a Access) -> impl Iterator<Item = (&'a Key, &'a Key)> {
        self.keys.iter().filter_map(|(position, key)| Some((key, other.keys.get(position)?)))
    }

    fn in_other_member(&self, other: &Access) -> bool {
        self.pairs(other).any(|pair| matches!(pair, (Key::Member(a), Key::Member(b)) if a != b))
    }

    fn may_be_in_other_slice(&self, other: &Access) -> bool {
        let fixed = |key: &Key| matches!(key, Key::Member(_) | Key::Index(Symbol::Fixed(_)));
        self.pairs(other).any(|(a, b)| fixed(a) && fixed(b) && a != b)
    }
}

/// Reports the loop's races, and notes what is left for its launch to find out.
pub fn check(parallel: &mut Parallel, vars: &Vars, symbols: &Symbols, errors: &mut Errors) {
    let Parallel { body, shared, crossing, .. } = parallel;
    let (mut accesses, mut survey) = (Vec::new(), Survey::Never);
    let written =
        |place: &Place| crossing.written.iter().any(|part| part.holds(place) || place.members().holds(part));
    let mut add =
        |place: &Place, kind| accesses.extend(written(place).then(|| Access::new(place, kind, symbols)));
    walk(body, &mut |stmt| match stmt {
        Stmt::Let(_, _, Expr::Read(place)) => add(place, Kind::Read),
        Stmt::Assign(place, _) => add(place, Kind::Store),
        Stmt::Update(place, op, _) => add(place, Kind::Update(*op)),
        Stmt::Let(_, _, Expr::FetchAdd(place, _)) => add(place, Kind::FetchAdd),
        Stmt::Let(_, _, Expr::Call(callee, arguments)) => {
            for (position, argument) in arguments.iter().enumerate() {
                let (place, kind) = match argument {
                    Argument::Value(_) => continue,
                    Argument::Shared(place) => (place, Kind::Read),
                    Argument::Mutable(place) | Argument::Lent(place) => (place, Kind::Lent),
                };
                let asks = position == 0
                    && matches!(callee, Callee::Method(name, _) if is_among(name, ABOUT_FIELDS));
                // No list takes an index that varies, so such a place is a cell. Only the survey sees what a
                // `#[func]` does with a whole field.
                if place.indices().any(|index| symbols.get(index).varies()) {
                    add(place, kind);
                } else if written(place) && asks && place.steps.is_empty() {
                    crossing.asked.insert(place.root);
                } else if written(place) {
                    survey = Survey::Always;
                }
            }
        }
        _ => {}
    });

    let mut refused = Vec::new();
    for (k, a) in accesses.iter().enumerate() {
        for b in accesses[k..].iter().filter(|b| b.field.root == a.field.root) {
            match need(a, b, symbols.rank, shared.iter().any(|shared| shared.holds(&a.field))) {
                Some(need) => survey = survey.max(need),
                None if refused.contains(&a.field.root) => {}
                None => {
                    refused.push(a.field.root);
                    errors.push(refusal(a, b, vars));
                }
            }
        }
    }
    crossing.survey = survey;
}

/// The survey that two uses call for, or `None` if they can race.
fn need(a: &Access, b: &Access, rank: Option<usize>, shared: bool) -> Option<Survey> {
    let owned = a.meets_only_itself(b, rank);
    if a.in_other_member(b) || owned && !a.guessed && !b.guessed {
        return Some(Survey::Never);
    }
    match (a.kind, b.kind) {
        (Kind::Read, Kind::Read) | (Kind::FetchAdd, Kind::FetchAdd) => Some(Survey::Never),
        (Kind::Update(x), Kind::Update(y)) if x == y => Some(Survey::Always),
        (Kind::Store, Kind::Store) => Some(Survey::WhenChecked),
        (Kind::Lent, _) | (_, Kind::Lent) => Some(Survey::Always),
        _ if shared => Some(Survey::WhenChecked),
        _ if owned || a.may_be_in_other_slice(b) => Some(Survey::Always),
        _ => None,
    }
}

fn refusal(a: &Access, b: &Access, vars: &Vars) -> Error {
    let mut name = vars[a.field.root].name.clone().unwrap_or_default();
    for step in &a.field.steps {
        if let Step::Member(member) = step {
            name += &format!(".{}", quote::quote!(#member));
        }
    }
    let describe = |kind| match kind {
        Kind::Read | Kind::Lent => "reads",
        Kind::Store => "writes",
        Kind::Update(UpdateOp::Min) => "calls `atomic_min` on",
        Kind::Update(UpdateOp::Max) => "calls `atomic_max` on",
        Kind::Update(_) => "adds to",
        Kind::FetchAdd => "calls `fetch_add` on",
    };
    // The use that strays from the iteration's own cell is the one to point at.
    let (here, there) = if a.meets_only_itself(a, None) { (b, a) } else { (a, b) };
    let member = |at| match here.keys.get(&(at, 0))? {
        Key::Member(member) => Some(format!(".{member}")),
        Key::Index(_) => None,
    };
    let part: String = (here.field.steps.len() + 1..).map_while(member).collect();
    let message = format!(
        "iterations of this parallel loop can race on `{name}{part}`: one {} a cell here that another {}; write to a \
         second field, mark the loop `#[serial]`, or mark it `#[shared({name})]` if no two iterations meet",
        describe(here.kind),
        describe(there.kind),
    );
    Error::new(here.span, message)
}

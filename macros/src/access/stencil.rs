//! Finds the accesses of a parallel loop that lie a literal number of cells from the loop's own index.
//!
//! All that it finds are hints. The runtime tests each reach before it relies on it.

use std::collections::{BTreeMap, BTreeSet};

use super::symbols::{Symbol, Symbols};
use crate::ir::{Back, Expr, Parallel, Place, Stmt, Var, Vars, walk};
use crate::uses::definitions;

#[derive(Default)]
pub struct Stencil {
    /// For each field, the least and the greatest shift along the last axis that every iteration uses.
    pub reaches: Vec<(Place, [i32; 2])>,
    /// The indices that come to their cells after another has, and so need not ask for them ahead.
    pub trailing: BTreeSet<Var>,
    /// Whether some index has the loop's last axis in another place, and an earlier one last.
    pub crosses: bool,
}

struct Access {
    field: Place,
    index: Var,
    /// The parts of the index, with no literal added to the loop's own.
    parts: Vec<Symbol>,
    shifts: Vec<i32>,
}

struct Finder<'a> {
    vars: &'a Vars,
    symbols: Symbols,
    definitions: BTreeMap<Var, &'a Expr>,
}

impl Finder<'_> {
    fn part(&self, var: Var) -> (Symbol, i32) {
        if let Some(Expr::Op(op @ ("add" | "sub"), _, terms)) = self.definitions.get(&var)
            && let (axis @ (Symbol::Item | Symbol::Axis(_)), Symbol::Fixed(text)) =
                (self.symbols.get(terms[0]), self.symbols.get(terms[1]))
            && let Ok(shift) = text.parse::<i16>().map(i32::from)
        {
            return (axis, if *op == "add" { shift } else { -shift });
        }
        (self.symbols.get(var), 0)
    }

    /// Those of one statement, leaving out the blocks inside it.
    fn accesses(&self, stmt: &Stmt) -> Vec<Access> {
        let places = match stmt {
            Stmt::Back(Back::Add(place, _) | Back::Take(_, place) | Back::Update { adjoint: place, .. }) => {
                vec![place]
            }
            _ => stmt.places(),
        };
        let access = |place: &Place| {
            let index = place.indices().next().filter(|_| self.vars[place.root].borrowed)?;
            let (parts, shifts) = match self.definitions.get(&index) {
                Some(Expr::Array(parts)) => parts.iter().map(|&part| self.part(part)).unzip(),
                _ => [self.part(index)].into_iter().unzip(),
            };
            Some(Access { field: place.members(), index, parts, shifts })
        };
        places.into_iter().filter_map(access).collect()
    }

    fn is_last_axis(&self, part: &Symbol) -> bool {
        *part == Symbol::Item || self.symbols.rank.is_some_and(|rank| *part == Symbol::Axis(rank.max(1) - 1))
    }
}

impl Access {
    fn is_of(&self, field: &Place) -> bool {
        self.field.holds(field) && field.holds(&self.field)
    }

    fn trails(&self, other: &Access) -> bool {
        let is_plain = |part: &Symbol| matches!(part, Symbol::Item | Symbol::Axis(_) | Symbol::Fixed(_));
        self.shifts < other.shifts
            && other.is_of(&self.field)
            && self.parts == other.parts
            && self.parts.iter().all(is_plain)
    }
}

impl Stencil {
    pub fn of(parallel: &Parallel, vars: &Vars) -> Self {
        let body = &parallel.body;
        let finder = Finder { vars, symbols: Symbols::of(parallel, vars), definitions: definitions(body) };
        let (mut stencil, mut all) = (Stencil::default(), Vec::new());
        // An access in a branch may be guarded against the edge that its reach would cross.
        for access in body.iter().flat_map(|stmt| finder.accesses(stmt)) {
            let (Some(part), Some(&shift)) = (access.parts.last(), access.shifts.last()) else { continue };
            if finder.is_last_axis(part) && parallel.crossing.captures.contains(&access.field.root) {
                match stencil.reaches.iter_mut().find(|(field, _)| access.is_of(field)) {
                    Some((_, [low, high])) => (*low, *high) = (shift.min(*low), shift.max(*high)),
                    None => stencil.reaches.push((access.field, [shift; 2])),
                }
            }
        }
        walk(body, &mut |stmt| all.extend(finder.accesses(stmt)));
        stencil.crosses = all.iter().any(|access| match &access.parts[..] {
            [others @ .., Symbol::Axis(_)] => others.iter().any(|part| finder.is_last_axis(part)),
            _ => false,
        });
        let (trailing, leading): (Vec<_>, Vec<_>) =
            all.iter().partition(|access| all.iter().any(|other| access.trails(other)));
        let indices =
            |accesses: Vec<&Access>| -> BTreeSet<_> { accesses.iter().map(|access| access.index).collect() };
        stencil.trailing = &indices(trailing) - &indices(leading);
        stencil
    }
}

//! What a statement needs and changes, as far as running it again is concerned.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::{Argument, Expr, Place, Stmt, UpdateOp, Var, Vars, walk};
use crate::methods::is_built_in;
use crate::uses::Uses;

pub struct Effects {
    /// Temporaries that may be a field, and where each was read from.
    aliases: BTreeMap<Var, Place>,
    /// The variables that depend on the iteration of a parallel loop. No list takes one as its index.
    varying: BTreeSet<Var>,
}

/// Whether any of the places, which end before their first index, shares a part with any of the others.
pub fn overlap(some: &[Place], others: &[Place]) -> bool {
    some.iter().any(|a| others.iter().any(|b| a.holds(b) || b.holds(a)))
}

/// The places whose old values a statement uses as it writes them.
fn rewritten(stmt: &Stmt) -> Vec<&Place> {
    match stmt {
        Stmt::Update(place, UpdateOp::Min | UpdateOp::Max, _) | Stmt::Let(_, _, Expr::FetchAdd(place, _)) => {
            vec![place]
        }
        Stmt::Let(_, _, Expr::Call(_, arguments)) => arguments.iter().filter_map(Argument::written).collect(),
        _ => Vec::new(),
    }
}

impl Effects {
    pub fn new(body: &[Stmt], vars: &Vars, varying: BTreeSet<Var>) -> Self {
        let mut effects = Effects { aliases: BTreeMap::new(), varying };
        walk(body, &mut |stmt| {
            if let Stmt::Let(var, _, Expr::Read(place)) = stmt
                && effects.may_be_field(place, vars)
            {
                effects.aliases.insert(*var, place.members());
            }
        });
        effects
    }

    /// Whether a place may be a whole field, or hold some.
    pub fn may_be_field(&self, place: &Place, vars: &Vars) -> bool {
        vars[place.root].borrowed && !place.indices().any(|index| self.varying.contains(&index))
    }

    /// The outer places whose values some statements use.
    pub fn needs(&self, block: &[Stmt], vars: &Vars) -> Vec<Place> {
        let Uses { mut reads, written, .. } = Uses::of(block, vars);
        walk(block, &mut |stmt| {
            reads.extend(
                rewritten(stmt).into_iter().filter(|place| written.contains(&place.root)).map(Place::members),
            );
        });
        reads.extend(self.fields_read(block, vars));
        reads
    }

    /// The fields whose cells some statements may read.
    pub fn fields_read(&self, block: &[Stmt], vars: &Vars) -> Vec<Place> {
        let mut fields = Vec::new();
        walk(block, &mut |stmt| match stmt {
            Stmt::Let(_, _, Expr::Call(callee, arguments)) => {
                for argument in arguments {
                    fields.extend(match argument.place() {
                        Some(place) => vars[place.root].borrowed.then(|| place.members()),
                        None => self.aliases.get(&argument.root()).filter(|_| !is_built_in(callee)).cloned(),
                    });
                }
            }
            Stmt::Let(_, _, Expr::Read(place)) => {
                fields.extend(place.reaches_field(vars).then(|| place.members()))
            }
            _ => fields.extend(
                rewritten(stmt).into_iter().filter(|place| place.reaches_field(vars)).map(Place::members),
            ),
        });
        fields
    }

    /// The fields whose cells some statements may write.
    pub fn fields_written(&self, block: &[Stmt], vars: &Vars) -> Vec<Place> {
        let mut fields = Vec::new();
        walk(block, &mut |stmt| match stmt {
            Stmt::Assign(place, _) | Stmt::Update(place, ..) => {
                fields.extend(place.reaches_field(vars).then(|| place.members()))
            }
            _ => fields.extend(
                rewritten(stmt).into_iter().filter(|place| vars[place.root].borrowed).map(Place::members),
            ),
        });
        fields
    }

    /// Whether what one iteration of a parallel loop finds in a field may depend on those before it.
    pub fn may_depend_on_order(&self, body: &[Stmt], vars: &Vars) -> bool {
        let mut found = false;
        walk(body, &mut |stmt| {
            let is_call = matches!(stmt, Stmt::Let(_, _, Expr::Call(..)));
            let reaches = |place: &&Place| {
                if is_call { self.may_be_field(place, vars) } else { place.reaches_field(vars) }
            };
            found |= rewritten(stmt).iter().any(reaches);
        });
        found
    }
}

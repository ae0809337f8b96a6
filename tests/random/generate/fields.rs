//! Reads and writes of cells. A field is made when it is first needed, and keeps to one role in each parallel loop.

use super::text::{binary, either, list, plain_update, update};
use super::types::{I32, Step, Ty};
use super::{Generator, Variable};

/// Past this, only a result that has nowhere else to go gets a new field.
const ENOUGH_FIELDS: usize = 4;

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: Ty,
    pub rank: usize,
    /// It has the indices that the loops run over. Any other field is a table, with at least four indices on each axis.
    pub on_domain: bool,
    pub written: bool,
}

impl Field {
    pub fn type_name(&self) -> String {
        format!("«Field¦Grid»<{}«, {}¦»>", self.ty, self.rank)
    }

    pub fn parameter(&self, writes: bool) -> String {
        format!("{}: &{}{}", self.name, if writes { "«mut ¦»" } else { "" }, self.type_name())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sum {
    Add,
    Min,
    Max,
}

/// A row of the table in `docs/language.md`.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Read,
    Owned,
    Accumulated(Sum),
    Counted,
    /// By one statement only, since another could store something else.
    Scattered,
}

fn own_index(rank: usize) -> Vec<String> {
    (0..rank).map(|axis| format!("i{axis}")).collect()
}

impl Generator {
    pub fn new_field(&mut self, ty: Ty, on_domain: bool) -> usize {
        let rank = if on_domain { self.rank } else { self.dice.pick(&[0, 1, 1, 1, 2]) };
        self.fields.push(Field {
            name: format!("a{}", self.fields.len()),
            ty,
            rank,
            on_domain,
            written: false,
        });
        self.fields.len() - 1
    }

    /// A field that can take this role, and the way to a part of its cells that has this type.
    fn find(&mut self, ty: &Ty, role: Role, must: bool) -> Option<(usize, Vec<Step>)> {
        let (has_cell, parallel) = (self.scope.margin.is_some(), self.scope.parallel);
        let mut found = Vec::new();
        for (k, field) in self.fields.iter().enumerate() {
            let fits = match self.roles.get(&k).filter(|_| parallel) {
                // The first field gives the domain, and stays an input.
                _ if k == 0 && role != Role::Read => false,
                None => true,
                Some(Role::Owned) => role == Role::Owned || role == Role::Read,
                Some(taken) => *taken == role && role != Role::Scattered,
            };
            if fits && if field.on_domain { has_cell } else { role != Role::Owned || !parallel } {
                let paths = field.ty.paths().into_iter().filter(|(_, part)| part == ty);
                found.extend(paths.map(|(steps, _)| (k, steps)));
            }
        }
        let has_room = self.fields.len() < ENOUGH_FIELDS;
        let (k, steps) = if !(found.is_empty() || has_room && self.dice.percent(15)) {
            self.dice.pick(&found)
        } else if (has_room || must) && (has_cell || !parallel || role != Role::Owned) {
            let on_domain = has_cell && (role == Role::Owned || self.dice.percent(70));
            let whole = self.any_type();
            let inside = whole.paths().into_iter().rfind(|(_, part)| part == ty);
            let (steps, whole) = inside.map_or((Vec::new(), ty.clone()), |(steps, _)| (steps, whole));
            (self.new_field(whole, on_domain), steps)
        } else {
            return None;
        };
        // What is read first may still be written later.
        let may_own = role == Role::Read && k > 0 && self.fields[k].on_domain && self.dice.percent(40);
        self.roles.entry(k).or_insert(if may_own { Role::Owned } else { role });
        self.fields[k].written |= role != Role::Read;
        *self.used.entry(k).or_default() |= role != Role::Read;
        Some((k, steps))
    }

    fn is_owned(&self, k: usize) -> bool {
        self.scope.parallel && self.roles[&k] == Role::Owned
    }

    /// Any index that is in range.
    fn index(&mut self, k: usize) -> Vec<String> {
        let Field { name, rank, on_domain, .. } = self.fields[k].clone();
        if self.is_owned(k) || on_domain && self.dice.percent(55) {
            return own_index(rank);
        }
        let (margin, gathers) = (self.scope.margin.unwrap_or(0), self.dice.percent(50));
        let coordinate = |axis: usize| {
            let first = if on_domain { format!("origin[{axis}]") } else { "base".to_owned() };
            let extent = format!("{name}.extent({axis})");
            match self.dice.below(4) {
                _ if on_domain && (margin > 0 || self.careless && self.dice.percent(30)) && !gathers => {
                    format!("i{axis} {}", self.dice.pick(&["- 1", "+ 1", "+ 0"]))
                }
                0 | 1 if on_domain => {
                    format!("(i{axis} + {}).clamp({first}, {first} + {extent} - 1)", self.dice.between(-2, 2))
                }
                0 => first,
                1 | 2 if !on_domain => format!("base + ({} & 3)", self.position()),
                _ => format!("{first} + {}.rem_euclid({extent})", self.position()),
            }
        };
        (0..rank).map(coordinate).collect()
    }

    fn position(&mut self) -> String {
        if !self.is_spent() && self.dice.percent(40) {
            self.fuel -= 1;
            return self.pure(&I32, 1);
        }
        self.local(&I32).unwrap_or_else(|| self.literal(&I32))
    }

    fn cell(&mut self, k: usize, index: &[String], steps: &[Step], writes: bool) -> String {
        let (name, all) = (&self.fields[k].name, index.join(", "));
        let kernel = if index.len() == 1 { format!("{name}[{all}]") } else { format!("{name}[[{all}]]") };
        let oracle = if writes { format!("(*{name}.at(&[{all}]))") } else { format!("{name}.get(&[{all}])") };
        self.follow(either(&kernel, &oracle), steps)
    }

    pub fn read(&mut self, ty: &Ty) -> Option<String> {
        let (k, steps) = self.find(ty, Role::Read, false)?;
        self.fuel -= 1;
        let index = self.index(k);
        Some(self.cell(k, &index, &steps, false))
    }

    /// A read whose index is out of range in the lanes that are off.
    pub fn guarded_read(&mut self, ty: &Ty) -> String {
        let Some((k, steps)) = self.find(ty, Role::Read, false) else { return self.leaf(ty) };
        let Field { name, rank, on_domain, .. } = self.fields[k].clone();
        if self.is_owned(k) || rank == 0 {
            return self.cell(k, &own_index(rank), &steps, false);
        }
        let index = Vec::from_iter((0..rank).map(|axis| match on_domain && self.dice.percent(80) {
            true => format!("i{axis} + {}", self.dice.between(-2, 2)),
            false => self.position(),
        }));
        let cell = self.cell(k, &index, &steps, false);
        format!("(if {name}.contains([{}]) {{ {cell} }} else {{ {} }})", list(index), self.leaf(ty))
    }

    /// A statement that takes a value into some field or reduction.
    pub fn write(&mut self, ty: &Ty, value: &str) -> String {
        let reductions = self.scope.reductions.iter().flat_map(|(local, sum)| {
            let paths = local.ty.paths().into_iter().filter(|(_, part)| part == ty);
            paths.map(|(steps, _)| (local.name.clone(), steps, *sum))
        });
        let reductions: Vec<_> = reductions.collect();
        if !reductions.is_empty() && self.dice.percent(40) {
            let (name, steps, sum) = self.dice.pick(&reductions);
            return self.reduce(name, &steps, sum, value);
        }
        let must_share = self.scope.parallel && self.scope.margin.is_none();
        match self.dice.below(20) {
            kind if ty.has_arithmetic() && (kind < 6 || must_share) => {
                let sum = self.dice.pick(&[Sum::Add, Sum::Add, Sum::Add, Sum::Min, Sum::Max]);
                let sum = if ty.is_number() { sum } else { Sum::Add };
                let (k, steps) = self.find(ty, Role::Accumulated(sum), true).unwrap();
                let index = self.index(k);
                let place = self.cell(k, &index, &steps, true);
                self.accumulate(&place, sum, value)
            }
            6 | 7 if self.scope.parallel && !self.scope.repeats && !must_share => self.mirror(ty, value),
            _ => {
                let Some((k, steps)) = self.find(ty, Role::Owned, true) else { return String::new() };
                let index = self.index(k);
                let place = self.cell(k, &index, &steps, true);
                self.change(&place, ty, value)
            }
        }
    }

    fn accumulate(&mut self, place: &str, sum: Sum, value: &str) -> String {
        let (subtracts, method) =
            (self.dice.percent(20), if sum == Sum::Min { "atomic_min(" } else { "atomic_max(" });
        match sum {
            Sum::Add => update(
                place,
                if subtracts { "-=" } else { "+=" },
                &format!("accumulate({subtracts}, "),
                value,
            ),
            _ => either(&format!("{place}.{method}{value});\n"), &plain_update(place, method, value)),
        }
    }

    pub fn reduce(&mut self, name: String, steps: &[Step], sum: Sum, value: &str) -> String {
        // The part that is reduced into is fixed.
        let variables = std::mem::take(&mut self.scope.variables);
        let place = self.follow(name, steps);
        self.scope.variables = variables;
        let method = if sum == Sum::Min { "min" } else { "max" };
        match sum {
            Sum::Add => self.accumulate(&place, sum, value),
            _ => either(
                &format!("{place} = {place}.{method}({value});\n"),
                &plain_update(&place, &format!("atomic_{method}("), value),
            ),
        }
    }

    /// A scatter in which each iteration has a cell of its own.
    fn mirror(&mut self, ty: &Ty, value: &str) -> String {
        let k = self.new_field(ty.clone(), true);
        self.fields[k].written = true;
        self.roles.insert(k, Role::Scattered);
        self.used.insert(k, true);
        let index = Vec::from_iter((0..self.rank).map(|axis| match self.dice.below(3) {
            0 => format!("origin[{axis}] + (a{k}.extent({axis}) - 1 - (i{axis} - origin[{axis}]))"),
            1 => format!("origin[{axis}] + (i{axis} - origin[{axis}] + 5) % a{k}.extent({axis})"),
            _ => format!("i{axis}"),
        }));
        format!("{} = {value};\n", self.cell(k, &index, &[], true))
    }

    /// A scatter in which iterations meet, and then store the same value.
    pub fn scatter(&mut self) -> Option<String> {
        let ty = self.any_type();
        let (k, steps) = self.find(&ty, Role::Scattered, false)?;
        let index = self.index(k);
        self.purely(|this| {
            this.scope.variables.retain(|variable| variable.name.starts_with('p'));
            this.scope.margin = None;
            let names = Vec::from_iter(index.iter().map(|_| this.declare(&I32, false)));
            let lets = String::from_iter(
                names.iter().zip(&index).map(|(name, at)| format!("let {name}: i32 = {at}; ")),
            );
            let value = this.expression(&ty, 1);
            Some(format!("{{ {lets}{} = {value}; }}\n", this.cell(k, &names, &steps, true)))
        })
    }

    /// Takes a slot. Which iteration gets which is open, but their sum is not.
    pub fn count(&mut self) -> Option<String> {
        let is_total = |(local, sum): &&(Variable, Sum)| *sum == Sum::Add && matches!(local.ty, Ty::Int(_));
        let (total, _) = self.scope.reductions.iter().find(is_total)?.clone();
        let (k, steps) = self.find(&total.ty, Role::Counted, false)?;
        let index = self.index(k);
        let slot = format!("{}.fetch_add(1)", self.cell(k, &index, &steps, true));
        Some(update(&total.name, "+=", "accumulate(false, ", &slot))
    }

    /// An assignment of some kind, to a place that the code owns.
    pub fn change(&mut self, place: &str, ty: &Ty, value: &str) -> String {
        match self.dice.below(10) {
            0..5 if ty.has_arithmetic() && self.risks_overflow(ty) => {
                let (operator, method) =
                    self.dice.pick(&[("+=", "add_up("), ("+=", "add_up("), ("-=", "take_off(")]);
                update(place, operator, method, value)
            }
            0..5 if matches!(ty, Ty::Int(_) | Ty::Bool) => format!("{place} ^= {value};\n"),
            5 if matches!(ty, Ty::Float(_)) => update(
                place,
                "*=",
                "scale(",
                &binary(value, ("*", "times"), &either("0.25", &format!("{ty}::of(0.25)"))),
            ),
            _ => format!("{place} = {value};\n"),
        }
    }
}

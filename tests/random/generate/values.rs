//! Expressions of any type. Each can stand before a `.` as it is.

use super::text::{binary, either, list};
use super::types::{I32, Step, Ty, braced};
use super::{Generator, Variable};

impl Generator {
    pub fn expression(&mut self, ty: &Ty, depth: usize) -> String {
        if depth == 0 || self.is_spent() || self.dice.percent(12) {
            return self.leaf(ty);
        }
        self.fuel -= 1;
        let depth = depth - 1;
        match self.dice.below(if self.scope.depth < 4 { 32 } else { 1 }) {
            1 | 2 => {
                let condition = self.condition(depth);
                let [on, off] = [(); 2].map(|()| self.block_of(ty, depth));
                format!("(if {condition} {on} else {off})")
            }
            3 => format!("({})", self.matching(&mut |this| this.block_of(ty, depth))),
            4 => format!("({})", self.block_of(ty, depth)),
            5 | 6 => self.purely(|this| this.call(ty)),
            7 => self.guarded_read(ty),
            8 if self.dice.percent(50) => self.loop_with_value(ty),
            _ => match ty {
                Ty::Bool => self.condition(depth),
                Ty::Int(_) => self.integer(ty, depth),
                Ty::Float(_) => self.float(ty, depth),
                Ty::Vector(..) | Ty::Matrix(_) if self.dice.percent(75) => self.linear(ty, depth),
                _ => self.construct(ty, depth),
            },
        }
    }

    pub fn pure(&mut self, ty: &Ty, depth: usize) -> String {
        self.purely(|this| this.expression(ty, depth))
    }

    pub fn block_of(&mut self, ty: &Ty, depth: usize) -> String {
        self.within(|this| {
            let statement =
                if !this.is_spent() && this.dice.percent(25) { this.statement() } else { String::new() };
            format!("{{ {statement}{} }}", this.expression(ty, depth))
        })
    }

    /// A variable, a cell or, seldom, a constant.
    pub fn leaf(&mut self, ty: &Ty) -> String {
        let found = match self.dice.below(10) {
            0..7 => self.local(ty).or_else(|| self.read(ty)),
            7..9 => self.read(ty).or_else(|| self.local(ty)),
            _ => None,
        };
        found.unwrap_or_else(|| match ty {
            Ty::Bool => self.comparison(0),
            Ty::Int(_) | Ty::Float(_) => {
                let from = self.type_where(Ty::is_number);
                match self.local(&from) {
                    Some(value) if from != *ty => self.convert(&value, &from, ty),
                    _ => self.literal(ty),
                }
            }
            _ => self.construct(ty, 0),
        })
    }

    /// A part of a variable that passes a test. Recent ones are likelier.
    pub fn part(&mut self, test: impl Fn(&Variable, &Ty) -> bool) -> Option<(String, Ty)> {
        let mut found = Vec::new();
        for variable in &self.scope.variables {
            let paths = variable.ty.paths().into_iter().filter(|(_, ty)| test(variable, ty));
            found.extend(paths.map(|(steps, ty)| (variable.name.clone(), steps, ty)));
        }
        let count = std::num::NonZero::new(found.len())?.get();
        let (name, steps, ty) = found.swap_remove(self.dice.below(count).max(self.dice.below(count)));
        Some((self.follow(name, &steps), ty))
    }

    pub fn local(&mut self, ty: &Ty) -> Option<String> {
        self.part(|_, part| part == ty).map(|(text, _)| text)
    }

    pub fn follow(&mut self, mut text: String, steps: &[Step]) -> String {
        for step in steps {
            text += &match step {
                Step::Member(member) => member.clone(),
                Step::Component(len) if self.dice.percent(60) => {
                    let k = self.dice.below(*len);
                    format!("«.{}¦[{k}]»", &"xyzw"[k..=k])
                }
                Step::Component(len) | Step::Entry(len) => format!("[{}]", self.subscript(*len)),
                Step::RowAndColumn => format!("«[¦»[{}«, ¦][»{}]«]¦»", self.subscript(2), self.subscript(2)),
            };
        }
        text
    }

    fn subscript(&mut self, len: usize) -> String {
        let names = self.scope.variables.iter().filter(|variable| matches!(variable.ty, Ty::Int(_)));
        let names: Vec<_> = names.map(|variable| variable.name.clone()).collect();
        match names.is_empty() || self.dice.percent(60) {
            true => format!("{}usize", self.dice.below(len)),
            false => format!("{}.rem_euclid({len}) as usize", self.dice.pick(&names)),
        }
    }

    fn construct(&mut self, ty: &Ty, depth: usize) -> String {
        let each = |this: &mut Self, parts: &[Ty]| {
            Vec::from_iter(parts.iter().map(|part| this.expression(part, depth.min(1))))
        };
        let row = |this: &mut Self, part: &Ty, len: usize| {
            format!("[{}]", list(each(this, &vec![part.clone(); len])))
        };
        match ty {
            Ty::Vector(part, len) => format!("Vector«::from_array¦»({})", row(self, part, *len)),
            Ty::Matrix(part) => {
                let rows = [(); 2].map(|()| format!("«¦Vector(»{}«¦)»", row(self, part, 2)));
                format!("«Matrix::from_rows¦Vector»([{}])", list(rows))
            }
            Ty::Array(part, len) => row(self, part, *len),
            Ty::Pair(parts) => format!("({})", list(each(self, &parts[..]))),
            Ty::Struct(_, members) => match self.local(ty) {
                Some(rest) => format!("({ty} {{ m1: {}, ..{rest} }})", self.pure(&members[1], depth)),
                None => format!("({ty} {})", braced(&each(self, members))),
            },
            Ty::Option(inner) => format!("{}.then_some({})", self.condition(depth), self.pure(inner, depth)),
            Ty::Enum(_, variants) => {
                let k = self.dice.below(variants.len());
                format!("({})", ty.variant(k, &each(self, &variants[k])))
            }
            _ => unreachable!("a scalar has no parts"),
        }
    }

    fn linear(&mut self, ty: &Ty, depth: usize) -> String {
        let (scalar, x) = (ty.scalar(), self.expression(ty, depth));
        let (matrix, is_matrix) = (Ty::Matrix(scalar.clone().into()), matches!(ty, Ty::Matrix(_)));
        match self.dice.below(8) {
            0 | 1 => binary(
                &x,
                ("*", if is_matrix { "magnified" } else { "scaled" }),
                &self.expression(scalar, depth),
            ),
            2 if is_matrix => format!("{x}.transpose()"),
            3 if is_matrix => binary(&x, ("*", "compose"), &self.expression(ty, depth)),
            2 if *scalar != I32 && matches!(ty, Ty::Vector(_, 2)) => {
                binary(&self.pure(&matrix, depth.min(1)), ("*", "apply"), &x)
            }
            3 => binary(&x, ("*", "times"), &self.expression(ty, depth)),
            4 => self.extreme(&x, ty, depth),
            5 if *scalar != I32 && !is_matrix => {
                let method = self.dice.pick(&["floor", "sin", "tanh"]);
                either(&format!("{x}.{method}()"), &format!("{x}.map({scalar}::{method})"))
            }
            _ => binary(&x, self.dice.pick(&[("+", "plus"), ("-", "minus")]), &self.expression(ty, depth)),
        }
    }

    pub fn extreme(&mut self, x: &str, ty: &Ty, depth: usize) -> String {
        format!("{x}.{}({})", self.dice.pick(&["«min¦lesser»", "«max¦greater»"]), self.pure(ty, depth))
    }

    pub fn condition(&mut self, depth: usize) -> String {
        let less = depth.saturating_sub(1);
        match self.dice.below(if depth == 0 || self.is_spent() { 1 } else { 12 }) {
            1 | 2 => {
                let operator = self.dice.pick(&["&&", "&&", "||", "||", "&", "|", "^", "=="]);
                format!("({} {operator} {})", self.condition(less), self.expression(&Ty::Bool, depth))
            }
            3 => format!("(!{})", self.expression(&Ty::Bool, less)),
            4 => {
                let ty = self.type_where(|ty| !ty.variants().is_empty());
                let value = self.expression(&ty, less);
                format!("matches!({value}, {})", self.within(|this| this.refutable(&ty, false)))
            }
            _ => self.comparison(depth),
        }
    }

    fn comparison(&mut self, depth: usize) -> String {
        if self.dice.percent(8) {
            let ty = self.type_where(|ty| !ty.is_number() && *ty != Ty::Bool);
            if let (Some(a), Some(b)) = (self.local(&ty), self.read(&ty)) {
                return format!("({a} {} {b})", self.dice.pick(&["==", "!="]));
            }
        }
        let ty = self.type_where(Ty::is_number);
        let left = self.expression(&ty, depth);
        if matches!(ty, Ty::Int(_)) && self.dice.percent(35) {
            return format!("(({left} & {}) {} 0)", self.dice.between(1, 6), self.dice.pick(&["==", "!="]));
        }
        let right =
            Some(self.expression(&ty, depth.min(1))).filter(|right| *right != left && self.dice.percent(60));
        let right = right.unwrap_or_else(|| self.literal(&ty));
        format!("({left} {} {right})", self.dice.pick(&["<", "<", "<=", ">", ">", ">=", "!="]))
    }
}

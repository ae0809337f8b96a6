//! Statements that declare, change and store values.

use super::Generator;
use super::text::binary;
use super::types::Ty;

impl Generator {
    pub fn statement(&mut self) -> String {
        self.fuel -= 1;
        let is_deep = self.scope.depth >= 5 || self.is_spent();
        let found = match self.dice.below(if is_deep { 9 } else { 24 }) {
            0 | 1 => return self.binding(),
            2..9 => None,
            9..12 => Some(self.branch()),
            12 | 13 => Some(self.matching(&mut |this| this.block()) + "\n"),
            14..18 => Some(self.sequential_loop()),
            18 | 19 => self.exit(),
            20 => self.let_else().or_else(|| self.swap()),
            21 => Some(self.labelled_block()),
            22 if self.scope.parallel && !self.scope.pure => self.count().or_else(|| self.scatter()),
            _ => {
                let ty = self.any_type();
                let call = self.call(&ty);
                Some(format!("let {} = {call};\n", self.declare(&ty, false)))
            }
        };
        found.unwrap_or_else(|| self.effect())
    }

    pub fn binding(&mut self) -> String {
        let ty = self.any_type();
        let value = self.expression(&ty, 2);
        let annotation = if self.dice.percent(40) { format!(": {ty}") } else { String::new() };
        format!("let mut {}{annotation} = {value};\n", self.declare(&ty, true))
    }

    /// Changes a variable, or else a field.
    pub fn effect(&mut self) -> String {
        let to_local = self.scope.pure || self.dice.percent(75);
        match self.part(|variable, _| variable.mutable).filter(|_| to_local) {
            Some((place, ty)) if self.dice.percent(12) => {
                let (value, name) = (self.pure(&ty, 2), self.name("r"));
                let change = self.change(&format!("(*{name})"), &ty, "new");
                format!("{{ let new = {value}; let {name} = &mut {place}; {change}}}\n")
            }
            Some((place, ty @ Ty::Float(_))) if self.smooth && self.dice.percent(60) => {
                let factor = self.read(&ty).unwrap_or_else(|| self.leaf(&ty));
                let product = binary(&format!("{place}.sin()"), ("*", "times"), &factor);
                self.change(&place, &ty, &product)
            }
            Some((place, ty)) => {
                // Rust works out the place of a vector's `+=` first, and that of a number's last.
                let value = if ty.is_number() { self.expression(&ty, 2) } else { self.pure(&ty, 2) };
                self.change(&place, &ty, &value)
            }
            None if self.scope.pure => self.binding(),
            None => {
                let ty = self.any_type();
                let value = self.pure(&ty, 2);
                self.write(&ty, &value)
            }
        }
    }

    fn swap(&mut self) -> Option<String> {
        let (a, ty) = self.part(|variable, _| variable.mutable)?;
        let (b, _) = self.part(|variable, part| variable.mutable && *part == ty)?;
        Some(format!("({a}, {b}) = ({b}, {a});\n"))
    }

    /// Up to `most` statements.
    pub fn statements(&mut self, most: usize) -> String {
        let count = self.dice.below(most + 1);
        (0..count).map(|_| if self.is_spent() { String::new() } else { self.statement() }).collect()
    }

    /// It ends in a change, so that it is not dead code.
    pub fn block(&mut self) -> String {
        self.within(|this| format!("{{\n{}{}}}", this.statements(2), this.effect()))
    }

    /// Stores the variables that were declared since there were `first`.
    pub fn store_variables(&mut self, first: usize) -> String {
        let variables = self.scope.variables[first..].to_vec();
        variables.iter().map(|variable| self.write(&variable.ty, &variable.name)).collect()
    }

    /// A pattern that some values do not match. It declares the names that it binds.
    pub fn refutable(&mut self, ty: &Ty, binds: bool) -> String {
        let low = self.dice.between(if ty.is_signed() { -3 } else { 0 }, 4);
        match (ty, self.dice.below(4)) {
            (Ty::Bool, kind) => (kind < 2).to_string(),
            (Ty::Int(_), 0) => format!("({low} | {} | 8)", low + 2),
            (Ty::Int(_), 1) if binds => format!("{} @ {low}..={}", self.declare(ty, false), low + 4),
            (Ty::Int(_), 2) => format!("{low}..{}", low + 5),
            (Ty::Int(_), _) => format!("(..={})", low + 1),
            (Ty::Pair(parts), _) => {
                format!("({}, {})", self.refutable(&parts[0], binds), self.inner(&parts[1], binds))
            }
            _ => {
                let variants = ty.variants();
                let k = self.dice.below(variants.len());
                let members = Vec::from_iter(variants[k].iter().map(|member| self.inner(member, binds)));
                ty.variant(k, &members)
            }
        }
    }

    fn inner(&mut self, ty: &Ty, binds: bool) -> String {
        match binds {
            _ if is_testable(ty) && self.dice.percent(20) => self.refutable(ty, binds),
            true => self.declare(ty, false),
            false => "_".to_owned(),
        }
    }

    /// A value to match on, and its type.
    pub fn scrutinee(&mut self) -> (String, Ty) {
        let ty = self.type_where(|ty| !ty.variants().is_empty());
        let ty = match self.dice.below(8) {
            0 => Ty::Pair([Ty::Bool, self.any_type()].into()),
            1 | 2 => self.type_where(is_testable),
            _ => ty,
        };
        (self.expression(&ty, 1), ty)
    }
}

fn is_testable(ty: &Ty) -> bool {
    matches!(ty, Ty::Bool | Ty::Int(_) | Ty::Enum(..) | Ty::Option(_))
}

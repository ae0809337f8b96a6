//! Writes a `#[func]` for one call. It gets the fields that it turns out to use, in the roles of the caller's loop.

use std::mem::{replace, take};

use super::text::list;
use super::types::{I32, Ty};
use super::{Generator, Scope, Variable};

impl Generator {
    pub fn call(&mut self, returns: &Ty) -> String {
        let name = self.name("func");
        let (mut arguments, mut parameters, mut variables) = (Vec::new(), Vec::new(), Vec::new());
        let mut pass = |argument: String, parameter: String, variable: Option<Variable>| {
            arguments.push(argument);
            parameters.push(parameter);
            variables.extend(variable);
        };
        let margin = self.scope.margin.filter(|_| self.scope.parallel || self.dice.percent(70));
        for axis in 0..margin.map_or(0, |_| self.rank) {
            let name = format!("i{axis}");
            pass(name.clone(), format!("{name}: i32"), Some(Variable { name, ty: I32, mutable: false }));
        }
        for _ in 0..self.dice.between(1, 2) {
            let (ty, name) = (self.any_type(), self.name("v"));
            pass(self.pure(&ty, 1), format!("mut {name}: {ty}"), Some(Variable { name, ty, mutable: true }));
        }
        if let Some((place, ty)) = self.part(|variable, _| variable.mutable).filter(|_| self.dice.percent(70))
        {
            let name = self.name("r");
            let variable = Variable { name: format!("(*{name})"), ty: ty.clone(), mutable: true };
            pass(format!("&mut {place}"), format!("{name}: &mut {ty}"), Some(variable));
        }

        let Scope { parallel, repeats, pure, depth, .. } = self.scope;
        let inner =
            Scope { variables, margin, parallel, repeats, pure, depth: depth + 1, ..Scope::default() };
        let outer = replace(&mut self.scope, Scope { returns: Some(returns.clone()), nested: true, ..inner });
        let outer_used = take(&mut self.used);
        let statements = self.statements(2);
        let exit = self.exit().filter(|_| self.dice.percent(50)).unwrap_or_default();
        let body = format!("{statements}{exit}{}{}", self.effect(), self.expression(returns, 2));
        self.scope = outer;

        for (k, writes) in replace(&mut self.used, outer_used) {
            *self.used.entry(k).or_default() |= writes;
            arguments.push(self.fields[k].name.clone());
            parameters.push(self.fields[k].parameter(writes));
        }
        for (name, ty) in [("origin", format!("[i32; {}]", self.rank)), ("base", I32.to_string())] {
            if body.contains(name) {
                arguments.push(name.to_owned());
                parameters.push(format!("{name}: {ty}"));
            }
        }
        self.functions +=
            &format!("«#[func]\n¦»fn {name}({}) -> {returns} {{\n{body}\n}}\n", list(parameters));
        format!("{name}({})", list(arguments))
    }
}

//! The top level of a kernel: parallel loops, and the serial code around them.

use super::fields::Sum;
use super::text::{either, list};
use super::types::{I32, Ty};
use super::{Construct, Generator, Variable};

impl Generator {
    /// Its parameters that are not fields, the type that it returns, and its body.
    pub fn kernel(&mut self) -> (Vec<Variable>, Ty, String) {
        self.new_field(self.palette[0].clone(), true);
        for _ in 0..self.dice.between(1, 2) {
            let (name, ty) = (self.name("p"), self.any_type());
            self.scope.variables.push(Variable { name, ty, mutable: false });
        }
        let (values, returned) = (self.scope.variables.clone(), self.any_type());
        self.scope.returns = Some(returned.clone());
        let mut body = if self.dice.percent(25) { self.binding() + &self.statement() } else { String::new() };
        let loops = self.dice.pick(&[1, 1, 1, 1 + i32::from(self.smooth), 2]);
        let share = self.fuel.max(8) / loops;
        for _ in 0..loops {
            self.fuel = share;
            body += &self.stage();
        }
        self.fuel = 3;
        if self.dice.percent(20) {
            body += &self.statement();
        }
        body += &self.store_variables(values.len());
        body += &self.leaf(&returned);
        (values, returned, body + "\n")
    }

    fn stage(&mut self) -> String {
        let (mut text, mut reductions) = (String::new(), Vec::new());
        for _ in 0..self.dice.pick(&[0, 0, 1, 1, 2]) {
            let (ty, sum) = (
                self.type_where(Ty::has_arithmetic),
                self.dice.pick(&[Sum::Add, Sum::Add, Sum::Min, Sum::Max]),
            );
            let (value, name) = (self.leaf(&ty), self.name("t"));
            text += &format!("let mut {name}: {ty} = {value};\n");
            reductions.push((Variable { name, ty, mutable: true }, sum));
        }
        text += &self.within(|this| match this.dice.below(12) {
            0 => format!(
                "if {} {{\n{}}}\n",
                this.purely(|this| this.condition(0)),
                this.domain_loop(Some(&reductions))
            ),
            1 => {
                let (attribute, step) =
                    (this.dice.pick(&["repeat", "repeat", "unroll"]), this.declare(&I32, false));
                format!(
                    "«#[{attribute}] ¦»for {step} in 0..2i32 {{\n{}}}\n",
                    this.domain_loop(Some(&reductions))
                )
            }
            2 => this.domain_loop(None),
            _ => this.domain_loop(Some(&reductions)),
        });
        self.scope.variables.extend(reductions.into_iter().map(|(variable, _)| variable));
        text
    }

    /// A parallel loop with these reductions, or without a serial one.
    fn domain_loop(&mut self, reductions: Option<&[(Variable, Sum)]>) -> String {
        if let Some(reductions) = reductions {
            self.seal();
            self.roles.clear();
            (self.scope.parallel, self.scope.reductions) = (true, reductions.to_vec());
        }
        let attribute = if self.scope.parallel { "" } else { "«#[serial] ¦»" };
        let label = self.enter(if self.scope.parallel { Construct::Parallel } else { Construct::Loop });
        let index = |axis| Variable { name: format!("i{axis}"), ty: I32, mutable: false };
        if self.rank == 2 && self.dice.percent(20) {
            // Each iteration owns a row, and may carry values along it.
            self.scope.variables.push(index(0));
            let before = self.binding();
            let inner = self.within(|this| {
                this.scope.variables.push(index(1));
                this.scope.labels.push(("'row".to_owned(), Construct::Loop));
                this.cell_body(0)
            });
            return format!(
                "{attribute}{label}: for i0 in a0.range(0) {{\n{before}'row: for i1 in a0.range(1) {{\n{inner}}}\n}}\n"
            );
        }
        self.scope.variables.extend((0..self.rank).map(index));
        let (names, last) = (list((0..self.rank).map(|axis| index(axis).name)), self.rank - 1);
        let (kind, step) = (self.dice.below(10), self.dice.between(2, 3));
        let margin = i32::from(kind < 3);
        let mut axes = Vec::from_iter((0..self.rank).map(|axis| format!("a0.range({axis})")));
        let mut skip = String::new();
        match kind {
            3 => axes[last] = format!("origin[{last}]..=origin[{last}] + a0.extent({last}) - 1"),
            4 => {
                let axis = self.dice.below(self.rank);
                axes[axis] += &format!(".step_by({step})");
                skip = format!("if (i{axis} - origin[{axis}]) % {step} != 0 {{ continue; }}");
            }
            _ => {}
        }
        let domain = match kind {
            0..3 => "a0.interior(1)".to_owned(),
            3..6 if self.rank == 1 => axes.remove(0),
            3..6 => format!("ndrange([{}])", list(axes)),
            _ => "a0.indices()".to_owned(),
        };
        let pattern = if self.rank == 1 { names.clone() } else { format!("[{names}]") };
        let head = either(
            &format!("{pattern} in {domain} {{"),
            &format!("[{names}] in a0.interior({margin}) {{ {skip}"),
        );
        format!("{attribute}{label}: for {head}\n{}}}\n", self.cell_body(margin))
    }

    fn cell_body(&mut self, margin: i32) -> String {
        self.scope.margin = Some(margin);
        self.scope.depth = 1;
        let first = self.scope.variables.len();
        // What the first variables cost is not taken from the statements.
        let fuel = std::mem::replace(&mut self.fuel, 3);
        let mut text = String::from_iter((0..self.dice.between(1, 2)).map(|_| self.binding()));
        self.fuel = fuel;
        if self.smooth {
            let float = self.palette[0].clone();
            let value = self.read(&float).unwrap_or_else(|| self.literal(&float));
            text += &format!("let mut {} = {value};\n", self.declare(&float, true));
        }
        // Later reads may then see what this iteration wrote.
        if self.dice.percent(if self.smooth { 40 } else { 10 }) {
            text += &self.store_variables(self.scope.variables.len() - 1);
        }
        while !self.is_spent() {
            text += &self.statement();
        }
        if self.scope.parallel && self.dice.percent(15) {
            text += &self.count().unwrap_or_default();
        }
        for (local, sum) in self.scope.reductions.clone() {
            let value = self.leaf(&local.ty);
            text += &self.reduce(local.name, &[], sum, &value);
        }
        text + &self.store_variables(first)
    }
}

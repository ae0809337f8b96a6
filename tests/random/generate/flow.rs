//! Branches, sequential loops and the ways out of them. No loop has more than a few passes.

use super::types::{I32, Ty};
use super::{Construct, Generator};

impl Generator {
    pub fn branch(&mut self) -> String {
        let first = self.within(|this| {
            let test = match this.dice.below(5) {
                0 => {
                    let (value, ty) = this.scrutinee();
                    let pattern = this.refutable(&ty, true);
                    let chain = if this.dice.percent(30) {
                        format!(" && {}", this.condition(0))
                    } else {
                        String::new()
                    };
                    format!("let {pattern} = {value}{chain}")
                }
                _ => this.condition(1),
            };
            this.scope.depth -= 1;
            format!("if {test} {}", this.block())
        });
        match self.dice.below(6) {
            0 | 1 => format!("{first} else {}\n", self.block()),
            2 if !self.is_spent() => format!("{first} else {}", self.branch()),
            _ => first + "\n",
        }
    }

    pub fn matching(&mut self, arm: &mut dyn FnMut(&mut Self) -> String) -> String {
        let (value, ty) = self.scrutinee();
        let mut text = format!("match {value} {{\n");
        for _ in 0..self.dice.between(1, 2) {
            text += &self.within(|this| {
                let pattern = this.refutable(&ty, true);
                let guard =
                    this.dice.percent(25).then(|| format!(" if {}", this.purely(|this| this.condition(0))));
                this.scope.depth -= 1;
                format!("{pattern}{} => {}\n", guard.unwrap_or_default(), arm(this))
            });
        }
        format!("{text}_ => {}\n}}", arm(self))
    }

    fn leaving(&mut self) -> Option<String> {
        let labels = self.scope.labels.clone();
        if let Some(ty) = self.scope.returns.clone().filter(|_| labels.is_empty() || self.dice.percent(30)) {
            return Some(format!("return {};", self.pure(&ty, 1)));
        }
        let count = std::num::NonZero::new(labels.len())?.get();
        let k = self.dice.below(count).max(self.dice.below(count));
        let (label, construct) = &labels[k];
        let verb = match construct {
            Construct::Loop => self.dice.pick(&["break", "continue"]),
            Construct::Parallel => "continue",
            Construct::Block => "break",
        };
        let is_bare = k + 1 == count && *construct != Construct::Block && self.dice.percent(70);
        Some(if is_bare { format!("{verb};") } else { format!("{verb} {label};") })
    }

    pub fn exit(&mut self) -> Option<String> {
        let leaving = self.leaving()?;
        let condition = self.condition(1);
        let last = if self.dice.percent(40) { self.within(Self::effect) } else { String::new() };
        Some(format!("if {condition} {{ {last}{leaving} }}\n"))
    }

    pub fn let_else(&mut self) -> Option<String> {
        let leaving = self.leaving()?;
        let (value, ty) = self.scrutinee();
        Some(format!("let {} = {value} else {{ {leaving} }};\n", self.refutable(&ty, true)))
    }

    pub fn enter(&mut self, construct: Construct) -> String {
        let label = self.name("'l");
        self.scope.labels.push((label.clone(), construct));
        self.scope.nested |= construct != Construct::Block;
        self.scope.repeats |= construct == Construct::Loop;
        label
    }

    /// Statements among which one is likely to leave.
    fn body(&mut self) -> String {
        let before = self.statements(2);
        let exit = if self.dice.percent(55) { self.exit() } else { None };
        format!("{before}{}{}", exit.unwrap_or_default(), self.effect())
    }

    pub fn labelled_block(&mut self) -> String {
        self.within(|this| format!("{}: {{\n{}}}\n", this.enter(Construct::Block), this.body()))
    }

    /// The end of a loop, which often differs between lanes.
    fn bound(&mut self, ty: &Ty) -> String {
        match self.dice.percent(30) {
            true => format!("{}{ty}", self.dice.between(1, 4)),
            false => format!("({} & {})", self.pure(ty, 1), self.dice.pick(&[3, 3, 5])),
        }
    }

    pub fn sequential_loop(&mut self) -> String {
        self.within(|this| if this.dice.percent(60) { this.for_loop() } else { this.while_loop() })
    }

    fn for_loop(&mut self) -> String {
        let ty = self.type_where(|ty| matches!(ty, Ty::Int(_)));
        let unrolls = self.scope.nested && self.dice.percent(15);
        let range = if unrolls {
            format!("0{ty}..2")
        } else {
            let start = if self.dice.percent(25) { self.bound(&ty) } else { format!("0{ty}") };
            let range = format!("{start}{}{}", self.dice.pick(&["..", "..", "..="]), self.bound(&ty));
            let adapter = self.dice.pick(&["", "", "", ".rev()", ".step_by(2)", ".rev().step_by(2)"]);
            format!("({range}){adapter}")
        };
        let attribute = match self.scope.nested {
            true if unrolls => "«#[unroll] ¦»",
            true => "",
            false => "«#[serial] ¦»",
        };
        let (label, counter) = (self.enter(Construct::Loop), self.declare(&ty, false));
        format!("{attribute}{label}: for {counter} in {range} {{\n{}}}\n", self.body())
    }

    fn while_loop(&mut self) -> String {
        let (bound, passes) = (self.bound(&I32), self.declare(&I32, false));
        self.scope.nested = true;
        self.scope.repeats = true;
        let (more, kind) = (self.purely(|this| this.condition(1)), self.dice.below(3));
        let head = match kind {
            0 => format!("while {passes} < {bound} {{"),
            1 => format!("while {passes} < 4 && {more} {{"),
            _ => format!("loop {{ if {passes} >= {bound} {{ break; }}"),
        };
        let label = self.enter(Construct::Loop);
        format!("{{ let mut {passes} = 0i32;\n{label}: {head}\n{passes} += 1;\n{}}} }}\n", self.body())
    }

    pub fn loop_with_value(&mut self, ty: &Ty) -> String {
        self.purely(|this| {
            let (start, bound) = (this.leaf(ty), this.bound(&I32));
            let (passes, carried) = (this.declare(&I32, false), this.declare(ty, true));
            (this.scope.nested, this.scope.repeats) = (true, true);
            this.scope.depth += 1;
            format!(
                "({{ let (mut {passes}, mut {carried}) = (0i32, {start});\nloop {{\n\
                 if {passes} >= {bound} {{ break {carried}; }}\n{passes} += 1;\n{}if {} {{ break {}; }}\n}} }})",
                this.effect(),
                this.condition(0),
                this.expression(ty, 1)
            )
        })
    }
}

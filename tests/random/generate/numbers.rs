//! Operations on integers and floats, and casts between them.

use super::Generator;
use super::text::{binary, either};
use super::types::{I32, Ty, U32};

const SUMS: [(&str, &str); 2] = [("+", "plus"), ("-", "minus")];
const TIMES: (&str, &str) = ("*", "times");

fn constant(ty: &Ty, value: f64) -> String {
    let Ty::Float(name) = ty else { unreachable!() };
    either(&format!("({value:?}{name})"), &format!("{ty}::of({value:?})"))
}

/// At least a half.
fn positive(ty: &Ty, x: &str) -> String {
    binary(&format!("{x}.abs()"), SUMS[0], &constant(ty, 0.5))
}

impl Generator {
    pub fn literal(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Float(_) => constant(ty, f64::from(self.dice.between(-8, 8)) / 4.0),
            _ if self.wild && self.dice.percent(20) => format!("{ty}::{}", self.dice.pick(&["MIN", "MAX"])),
            _ => format!("({}{ty})", self.dice.between(if ty.is_signed() { -4 } else { 0 }, 9)),
        }
    }

    /// A right operand, which may be a literal that takes its type from the left one.
    fn operand(&mut self, ty: &Ty, depth: usize) -> String {
        let whole = self.dice.between(1, 4);
        match (ty, self.dice.below(10)) {
            (Ty::Int(_), 0 | 1) => whole.to_string(),
            (_, 0) => either(&whole.to_string(), &format!("{ty}::of({whole}.0)")),
            (_, 1) => either(&format!("{whole}.25"), &format!("{ty}::of({whole}.25)")),
            _ => self.expression(ty, depth),
        }
    }

    pub fn convert(&mut self, value: &str, from: &Ty, to: &Ty) -> String {
        let oracle = match (from, to) {
            (Ty::Float(_), Ty::Float(name)) => format!("{value}.convert::<{}>()", *name == "f64"),
            (Ty::Float(_), _) => format!("{value}.decide(|x| x as {to})"),
            // Mostly small, or every later sum would be lost in its rounding.
            (Ty::Int(_), Ty::Float(_)) if self.dice.percent(85) => {
                return either(
                    &format!("(({value} % 7) as {to})"),
                    &format!("{to}::of(({value} % 7) as f64)"),
                );
            }
            (_, Ty::Float(_)) => format!("{to}::rounded({value} as f64)"),
            _ => format!("({value} as {to})"),
        };
        either(&format!("({value} as {to})"), &oracle)
    }

    fn cast(&mut self, to: &Ty, depth: usize) -> String {
        let from =
            self.type_where(|ty| ty != to && (ty.is_number() || *ty == Ty::Bool && matches!(to, Ty::Int(_))));
        let mut value = self.expression(&from, depth);
        if matches!((&from, to), (Ty::Float(_), Ty::Int(_))) && self.dice.percent(30) {
            value = binary(&value, TIMES, &constant(&from, 128.0));
        }
        self.convert(&value, &from, to)
    }

    /// Whether to use an operator that `checked` would report, in place of a wrapping method.
    pub fn risks_overflow(&mut self, ty: &Ty) -> bool {
        self.wild || !matches!(ty, Ty::Int(_)) || ty.is_signed() && ty.bits() >= 32 && self.dice.percent(75)
    }

    pub fn integer(&mut self, ty: &Ty, depth: usize) -> String {
        let kind = self.dice.below(22);
        if kind < 4 {
            return self.cast(ty, depth);
        }
        let x = self.expression(ty, depth);
        match kind {
            4..10 if self.risks_overflow(ty) => {
                binary(&x, self.dice.pick(&[SUMS[0], SUMS[0], SUMS[1], TIMES]), &self.operand(ty, depth))
            }
            4..11 => {
                let manner = self.dice.pick(&["wrapping", "wrapping", "saturating"]);
                format!("{x}.{manner}_{}({})", self.dice.pick(&["add", "sub", "mul"]), self.pure(ty, depth))
            }
            11 | 12 => format!("({x} {} {})", self.dice.pick(&["&", "|", "^"]), self.operand(ty, depth)),
            13 | 14 => {
                let by = self.type_where(|ty| matches!(ty, Ty::Int(_)));
                let by = match self.dice.percent(50) {
                    true => self.dice.between(0, ty.bits() - 1).to_string(),
                    false => format!("({} & {})", self.expression(&by, depth), ty.bits() - 1),
                };
                format!("({x} {} {by})", self.dice.pick(&["<<", ">>"]))
            }
            15 | 16 => {
                let (operator, y) = (self.dice.pick(&[("/", "over"), ("%", "modulo")]), self.name("d"));
                match self.dice.below(3) {
                    0 => binary(&x, operator, &self.dice.between(1, 9).to_string()),
                    1 => binary(&x, operator, &format!("({} | 1)", self.expression(ty, depth))),
                    // Lanes that are off hold a zero divisor.
                    _ => format!(
                        "({{ let {y} = {}; if {y} != 0 {{ {} }} else {{ {y} }} }})",
                        self.expression(ty, depth),
                        binary(&x, operator, &y)
                    ),
                }
            }
            17 => self.extreme(&x, ty, depth),
            18 => format!("{x}.{}_euclid({})", self.dice.pick(&["rem", "div"]), self.dice.between(1, 9)),
            19 => {
                let counts = ["count_ones", "count_zeros", "leading_zeros", "trailing_zeros"];
                format!("({x}.{}() as {ty})", self.dice.pick(&counts))
            }
            _ => match self.dice.below(7) {
                0 => format!("(!{x})"),
                1 => format!("{x}.{}()", self.dice.pick(&["swap_bytes", "reverse_bits", "wrapping_neg"])),
                2 => format!(
                    "{x}.rotate_{}({})",
                    self.dice.pick(&["left", "right"]),
                    self.pure(&U32, depth.min(1))
                ),
                3 => format!("({x}.abs_diff({}) as {ty})", self.pure(ty, depth)),
                4 if ty.is_signed() => format!("{x}.signum()"),
                5 if ty.is_signed() && self.risks_overflow(ty) => format!("«(-¦»{x}«)¦.negated()»"),
                _ => format!("{x}.clamp(1, {})", self.dice.between(1, 100)),
            },
        }
    }

    pub fn float(&mut self, ty: &Ty, depth: usize) -> String {
        let kind = self.dice.below(28);
        let vector = self.type_where(|vector| matches!(vector, Ty::Vector(part, _) if **part == *ty));
        if kind < 2 {
            return self.cast(ty, depth);
        } else if kind < 5 && vector != I32 {
            let v = self.expression(&vector, depth);
            return match kind {
                2 => format!("{v}.{}()", self.dice.pick(&["sum", "norm_squared"])),
                _ => format!("{v}.dot({})", self.pure(&vector, depth)),
            };
        }
        let x = self.expression(ty, depth);
        match kind {
            ..12 => binary(&x, self.dice.pick(&SUMS), &self.operand(ty, depth)),
            12..17 => binary(&x, TIMES, &self.operand(ty, depth)),
            17 => binary(&x, ("/", "over"), &positive(ty, &self.expression(ty, depth))),
            18 | 19 => self.extreme(&x, ty, depth),
            20 => format!("{x}.mul_add({}, {})", self.pure(ty, depth), self.leaf(ty)),
            21 => format!(
                "{x}.{}()",
                self.dice.pick(&["floor", "ceil", "trunc", "round", "round_ties_even", "fract"])
            ),
            22 => format!("{x}.{}()", self.dice.pick(&["sin", "cos", "atan", "tanh", "asinh"])),
            23 => {
                let method =
                    self.dice.pick(&["sqrt", "sqrt", "rsqrt", "cbrt", "recip", "ln", "ln_1p", "log2"]);
                format!("{}.{method}()", positive(ty, &x))
            }
            24 | 25 => {
                let then = self.dice.pick(&[
                    "",
                    "",
                    "",
                    ".exp()",
                    ".exp2()",
                    ".exp_m1()",
                    ".sinh()",
                    ".powi(2)",
                    ".powi(3)",
                ]);
                format!("{x}.clamp({}, {}){then}", constant(ty, -2.0), constant(ty, 1.5))
            }
            26 => format!("{x}.abs()"),
            _ => format!("«(-¦»{x}«)¦.negated()»"),
        }
    }
}

//! The types of a program, with its own structs and enums.

use std::fmt;
use std::rc::Rc;

use super::text::list;
use crate::dice::Dice;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Bool,
    Int(&'static str),
    Float(&'static str),
    Vector(Rc<Ty>, usize),
    /// Two by two.
    Matrix(Rc<Ty>),
    Array(Rc<Ty>, usize),
    Pair(Rc<[Ty; 2]>),
    Option(Rc<Ty>),
    /// Its number, and its members `m0`, `m1` and so on.
    Struct(usize, Rc<[Ty]>),
    /// Its number, and the members of its variants `V0`, `V1` and so on.
    Enum(usize, Rc<[Vec<Ty>]>),
}

pub const I32: Ty = Ty::Int("i32");
pub const U32: Ty = Ty::Int("u32");
pub const F32: Ty = Ty::Float("f32");
const INTEGERS: [&str; 9] = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "usize"];

/// A step from a value to one of its parts.
#[derive(Clone)]
pub enum Step {
    Member(String),
    Component(usize),
    Entry(usize),
    RowAndColumn,
}

impl Ty {
    pub fn is_signed(&self) -> bool {
        !matches!(self.scalar(), Ty::Int(name) if name.starts_with('u'))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Ty::Int(_) | Ty::Float(_))
    }

    pub fn has_arithmetic(&self) -> bool {
        self.scalar().is_number()
    }

    pub fn scalar(&self) -> &Ty {
        match self {
            Ty::Vector(scalar, _) | Ty::Matrix(scalar) => scalar,
            _ => self,
        }
    }

    pub fn bits(&self) -> i32 {
        let Ty::Int(name) = self else { unreachable!() };
        name[1..].parse().unwrap_or(64)
    }

    pub fn holds(&self, test: fn(&Ty) -> bool) -> bool {
        let parts = self.parts().into_iter().map(|(_, part)| part);
        test(self) || parts.chain(self.variants().into_iter().flatten()).any(|part| part.holds(test))
    }

    /// Empty for any type but an enum or an `Option`.
    pub fn variants(&self) -> Vec<Vec<Ty>> {
        match self {
            Ty::Option(inner) => vec![Vec::new(), vec![(**inner).clone()]],
            Ty::Enum(_, variants) => variants.to_vec(),
            _ => Vec::new(),
        }
    }

    /// A variant with these members, as a value, a pattern or, after the `::`, a declaration.
    pub fn variant(&self, k: usize, members: &[String]) -> String {
        match (self, members) {
            (Ty::Option(_), []) => "None".to_owned(),
            (Ty::Option(_), _) => format!("Some({})", members[0]),
            (_, []) => format!("{self}::V{k}"),
            _ if k % 2 == 1 => format!("{self}::V{k}({})", members.join(", ")),
            _ => format!("{self}::V{k} {}", braced(members)),
        }
    }

    fn parts(&self) -> Vec<(Step, Ty)> {
        let members = |prefix: &str, members: &[Ty]| {
            Vec::from_iter(
                members.iter().enumerate().map(|(k, ty)| (Step::Member(format!(".{prefix}{k}")), ty.clone())),
            )
        };
        match self {
            Ty::Vector(part, len) => vec![(Step::Component(*len), (**part).clone())],
            Ty::Array(part, len) => vec![(Step::Entry(*len), (**part).clone())],
            Ty::Matrix(part) => vec![(Step::RowAndColumn, (**part).clone())],
            Ty::Pair(parts) => members("", &parts[..]),
            Ty::Struct(_, parts) => members("m", parts),
            _ => Vec::new(),
        }
    }

    /// The value itself and every part of it, at any depth.
    pub fn paths(&self) -> Vec<(Vec<Step>, Ty)> {
        let mut paths = vec![(Vec::new(), self.clone())];
        for (step, part) in self.parts() {
            paths
                .extend(part.paths().into_iter().map(|(rest, ty)| ([vec![step.clone()], rest].concat(), ty)));
        }
        paths
    }

    /// The declaration of a struct or an enum, and how it is drawn and taken apart.
    pub fn declaration(&self) -> Option<String> {
        let names = |members: &[Ty]| Vec::from_iter((0..members.len()).map(|k| format!("x{k}")));
        let types = |members: &[Ty]| Vec::from_iter(members.iter().map(Ty::to_string));
        let draws = |members: &[Ty]| vec!["Draw::draw(source)".to_owned(); members.len()];
        let leaves = |members: &[Ty]| {
            String::from_iter(names(members).iter().map(|x| format!("{x}.leaves(leaves); ")))
        };
        let (item, draw, arms) = match self {
            Ty::Struct(_, members) => (
                format!("struct {self} {}", braced(&types(members))),
                format!("{self} {}", braced(&draws(members))),
                format!("{self} {} => {{ {} }}", braced(&names(members)), leaves(members)),
            ),
            Ty::Enum(_, variants) => {
                let each = |f: &dyn Fn(usize, &[Ty]) -> String| {
                    list(variants.iter().enumerate().map(|(k, v)| f(k, v)))
                };
                let declared = each(&|k, v| self.variant(k, &types(v)).replacen(&format!("{self}::"), "", 1));
                let drawn = each(&|k, v| format!("{k} => {}", self.variant(k, &draws(v))));
                (
                    format!("enum {self} {{ {declared} }}"),
                    format!("match source.below({}) {{ {drawn}, _ => unreachable!() }}", variants.len()),
                    each(&|k, v| {
                        format!("{} => {{ {k}u8.leaves(leaves); {} }}", self.variant(k, &names(v)), leaves(v))
                    }),
                )
            }
            _ => return None,
        };
        Some(format!(
            "#[derive(Clone, Copy, PartialEq«, Element¦»)]\npub {item}\n\
             impl Draw for {self} {{\nfn draw(source: &mut Source) -> Self {{ {draw} }}\n\
             fn leaves(&self, leaves: &mut Vec<Leaf>) {{ match self {{ {arms} }} }}\n}}\n"
        ))
    }
}

pub fn braced(members: &[String]) -> String {
    format!("{{ {} }}", list(members.iter().enumerate().map(|(k, member)| format!("m{k}: {member}"))))
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ty::Bool => write!(f, "bool"),
            Ty::Int(name) => write!(f, "{name}"),
            Ty::Float(name) => write!(f, "«f¦F»{}", &name[1..]),
            Ty::Vector(part, len) => write!(f, "Vector<{part}, {len}>"),
            Ty::Matrix(part) => write!(f, "«Matrix¦Vector<Vector»<{part}, 2«¦>», 2>"),
            Ty::Array(part, len) => write!(f, "[{part}; {len}]"),
            Ty::Pair(parts) => write!(f, "({}, {})", parts[0], parts[1]),
            Ty::Option(inner) => write!(f, "Option<{inner}>"),
            Ty::Struct(number, _) => write!(f, "Record{number}"),
            Ty::Enum(number, _) => write!(f, "Choice{number}"),
        }
    }
}

/// A few types, so that values often meet others of their own. Later ones are made of earlier ones.
pub fn palette(dice: &mut Dice) -> Vec<Ty> {
    let float = dice.pick(&[F32, F32, Ty::Float("f64")]);
    let mut types = vec![float.clone(), float.clone(), I32];
    for _ in 0..dice.between(1, 2) {
        types.push(match dice.below(10) {
            0 => dice.pick(&[F32, Ty::Float("f64")]),
            1 => Ty::Bool,
            _ => Ty::Int(dice.pick(&INTEGERS)),
        });
    }
    for number in 0..dice.below(3) {
        let small: Vec<_> =
            types.iter().filter(|ty| !matches!(ty, Ty::Array(..) | Ty::Matrix(_))).cloned().collect();
        let (kind, len) = (dice.below(12), 2 + dice.below(2));
        let mut parts = |count: usize| Vec::from_iter((0..count).map(|_| dice.pick(&small)));
        types.push(match kind {
            0 | 1 => Ty::Vector(float.clone().into(), len),
            2 => Ty::Vector(I32.into(), 2),
            3 => Ty::Matrix(float.clone().into()),
            4 => Ty::Array(parts(1).remove(0).into(), len),
            5 => Ty::Pair(Rc::new([parts(1).remove(0), parts(1).remove(0)])),
            6 => Ty::Option(parts(1).remove(0).into()),
            7..10 => Ty::Struct(number, parts(len).into()),
            _ => Ty::Enum(number, [parts(len - 2), parts(1), parts(4 - len)].into()),
        });
    }
    types
}

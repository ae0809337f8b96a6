//! What the variables in a parallel loop are, in terms of the loop's index.

use std::collections::{BTreeMap, BTreeSet};

use quote::ToTokens;

use crate::ir::{Argument, Callee, Expr, Parallel, Place, Step, Stmt, Var, Vars, walk};

#[derive(Clone, PartialEq)]
pub enum Symbol {
    /// The loop's whole index, unchanged.
    Item,
    /// One axis of it, unchanged.
    Axis(usize),
    /// The same in all iterations. Equal texts have equal values.
    Fixed(String),
    /// An array or tuple.
    List(Vec<Symbol>),
    /// Probably what is inside, but that depends on types or on what a name refers to.
    Likely(Box<Symbol>),
    /// Computed from the loop's index.
    Varying,
    Unknown,
}

impl Symbol {
    pub fn varies(&self) -> bool {
        match self {
            Symbol::Item | Symbol::Axis(_) | Symbol::Varying => true,
            Symbol::List(items) => items.iter().any(Symbol::varies),
            Symbol::Likely(inner) => inner.varies(),
            Symbol::Fixed(_) | Symbol::Unknown => false,
        }
    }

    fn fixed(&self) -> Option<String> {
        match self {
            Symbol::Fixed(text) => Some(text.clone()),
            Symbol::List(items) => {
                Some(items.iter().map(Symbol::fixed).collect::<Option<Vec<_>>>()?.join(","))
            }
            Symbol::Likely(inner) => inner.fixed(),
            _ => None,
        }
    }

    /// The result of a pure function.
    fn computed(name: &str, operands: Vec<Symbol>) -> Symbol {
        let operands = Symbol::List(operands);
        match operands.fixed() {
            Some(text) => Symbol::Fixed(format!("{name}({text})")),
            None if operands.varies() => Symbol::Varying,
            None => Symbol::Unknown,
        }
    }

    fn part(self, k: usize) -> Symbol {
        match self {
            Symbol::Item => Symbol::Axis(k),
            Symbol::List(items) => items.into_iter().nth(k).unwrap_or(Symbol::Unknown),
            Symbol::Likely(inner) => Symbol::Likely(Box::new(inner.part(k))),
            other => Symbol::computed(&k.to_string(), vec![other]),
        }
    }
}

pub struct Symbols {
    inside: BTreeMap<Var, Symbol>,
    changed: BTreeSet<Var>,
    /// The number of axes, if a pattern shows it.
    pub rank: Option<usize>,
}

/// Texts can double with each operation, so long ones are replaced by the variable that holds them.
const LONGEST_TEXT: usize = 200;

impl Symbols {
    pub fn of(parallel: &Parallel, vars: &Vars) -> Self {
        let inside = BTreeMap::from([(parallel.item, Symbol::Item)]);
        let mut symbols = Symbols { inside, changed: BTreeSet::new(), rank: None };
        walk(&parallel.body, &mut |stmt| match stmt {
            Stmt::Assign(place, _) | Stmt::Update(place, ..) => _ = symbols.changed.insert(place.root),
            Stmt::Let(_, _, Expr::Call(_, arguments)) => {
                let lent = arguments.iter().filter_map(|a| {
                    if let Argument::Mutable(p) | Argument::Lent(p) = a { Some(p.root) } else { None }
                });
                symbols.changed.extend(lent);
            }
            _ => {}
        });
        symbols.changed.retain(|&var| !vars[var].borrowed);
        symbols.block(&parallel.body, vars);
        symbols
    }

    fn block(&mut self, block: &[Stmt], vars: &Vars) {
        for stmt in block {
            stmt.blocks().into_iter().for_each(|inner| self.block(inner, vars));
            if let Stmt::Let(var, _, expr) = stmt {
                let symbol = match self.expr(expr, vars) {
                    Symbol::Fixed(text) if text.len() > LONGEST_TEXT => Symbol::Fixed(format!("#{}", var.0)),
                    symbol => symbol,
                };
                self.inside.insert(*var, symbol);
            }
        }
    }

    pub fn get(&self, var: Var) -> Symbol {
        if self.changed.contains(&var) {
            return Symbol::Unknown;
        }
        self.inside.get(&var).cloned().unwrap_or_else(|| Symbol::Fixed(format!("#{}", var.0)))
    }

    pub fn varying(&self) -> impl Iterator<Item = Var> {
        self.inside.keys().copied().filter(|&var| self.get(var).varies())
    }

    /// What a place holds, if it is not in a field.
    fn place(&self, place: &Place) -> Symbol {
        place.steps.iter().fold(self.get(place.root), |whole, step| match step {
            Step::Member(syn::Member::Unnamed(index)) => whole.part(index.index as usize),
            Step::Member(syn::Member::Named(name)) => {
                match ["x", "y", "z", "w"].iter().position(|xyzw| name == xyzw) {
                    Some(k) => whole.part(k),
                    None => Symbol::computed(&name.to_string(), vec![whole]),
                }
            }
            Step::Variant(_, member) => Symbol::computed(&member.to_token_stream().to_string(), vec![whole]),
            Step::Index { index, .. } => {
                let index = self.get(*index);
                match index.fixed().and_then(|text| text.parse().ok()) {
                    Some(k) => whole.part(k),
                    None => Symbol::computed("index", vec![whole, index]),
                }
            }
        })
    }

    fn expr(&mut self, expr: &Expr, vars: &Vars) -> Symbol {
        let all = |operands: &[Var]| operands.iter().map(|&var| self.get(var)).collect::<Vec<_>>();
        match expr {
            Expr::Constant(tokens) | Expr::Float(tokens, _) => Symbol::Fixed(tokens.to_string()),
            Expr::Int(value, _) => Symbol::Fixed(value.to_string()),
            // A cell's value is not known before the loop starts, even at a fixed index.
            Expr::Read(place) if place.reaches_field(vars) => {
                if place.indices().any(|index| self.get(index).varies()) {
                    Symbol::Varying
                } else {
                    Symbol::Unknown
                }
            }
            Expr::Read(place) => self.place(place),
            Expr::Tuple(items) | Expr::Array(items) => Symbol::List(all(items)),
            Expr::LookUp(table, index) => {
                Symbol::computed(&table.to_token_stream().to_string(), all(&[*index]))
            }
            Expr::Repeat(item, _) => Symbol::computed("repeat", all(&[*item])),
            Expr::Parts(whole, count) => {
                let whole = self.get(*whole);
                if whole == Symbol::Item {
                    self.rank = Some(*count);
                }
                whole
            }
            Expr::Op("from_start", generics, operands) => {
                let k = generics
                    .clone()
                    .into_iter()
                    .next()
                    .and_then(|k| syn::parse2::<syn::LitInt>(k.into()).ok());
                k.and_then(|k| k.base10_parse().ok())
                    .map_or(Symbol::Unknown, |k| self.get(operands[0]).part(k))
            }
            Expr::Op("cast", _, operands)
                if matches!(self.get(operands[0]), Symbol::Item | Symbol::Axis(_)) =>
            {
                Symbol::Likely(Box::new(self.get(operands[0])))
            }
            Expr::Op(name, generics, operands) => {
                Symbol::computed(&format!("{name}{generics}"), all(operands))
            }
            Expr::ShortCircuit { or, left, right, .. } => {
                Symbol::computed(&or.to_string(), all(&[*left, *right]))
            }
            Expr::Call(callee, arguments) => self.call(callee, arguments),
            Expr::Is(value, pattern) => Symbol::computed(&pattern.to_string(), all(&[*value])),
            Expr::Record(record) => {
                let operands: Vec<_> =
                    record.members.iter().map(|member| member.1).chain(record.base).collect();
                let (path, names) = (&record.path, record.members.iter().map(|member| &member.0));
                match Symbol::computed(&quote::quote!(#path #(#names)*).to_string(), all(&operands)) {
                    // Some member may still be fixed.
                    Symbol::Varying => Symbol::Unknown,
                    symbol => symbol,
                }
            }
            Expr::Length(_) => Symbol::Fixed("len".into()),
            Expr::Unset | Expr::Sample(_) | Expr::FetchAdd(..) | Expr::IsEmpty(_) => Symbol::Unknown,
        }
    }

    /// A call on fixed values is taken to be fixed. If it reads a cell after all, the survey finds that out.
    fn call(&self, callee: &Callee, arguments: &[Argument]) -> Symbol {
        let operand = |argument: &Argument| match argument {
            Argument::Value(var) => self.get(*var),
            Argument::Shared(place) | Argument::Mutable(place) | Argument::Lent(place) => self.place(place),
        };
        let operands = arguments.iter().map(operand).collect();
        let name = match callee {
            Callee::Func(path) => path.to_token_stream().to_string(),
            Callee::Associated(path) => path.to_token_stream().to_string(),
            Callee::Method(name, generics) => format!(".{name}{}", generics.to_token_stream()),
        };
        if ["vec2", "vec3", "vec4"].iter().any(|constructor| name.ends_with(constructor)) {
            return Symbol::Likely(Box::new(Symbol::List(operands)));
        }
        Symbol::computed(&name, operands)
    }
}

//! Writes the program of one seed: a random well-typed kernel, and its twin in plain Rust.
//!
//! Programs obey the race rules and end by construction. Their floats stay finite, and nearly all keep their indices in range.

mod calls;
mod fields;
mod flow;
mod numbers;
mod stages;
mod statements;
mod text;
mod types;
mod values;

use std::collections::BTreeMap;

use crate::dice::Dice;
use fields::{Field, Role, Sum};
use text::{Dialect, list, render};
use types::Ty;

/// About how many operations and statements a program has, beside those that store its results.
const FUEL: [i32; 4] = [6, 10, 14, 28];

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Ty,
    mutable: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Construct {
    Loop,
    /// It can only be continued.
    Parallel,
    /// It can only be left, and only by its label.
    Block,
}

/// What the code at one point may do. A nested block works on a copy.
#[derive(Clone, Default)]
struct Scope {
    variables: Vec<Variable>,
    labels: Vec<(String, Construct)>,
    /// The type after `return`, where that is allowed.
    returns: Option<Ty>,
    /// Whether `i0`, `i1` and so on name a cell of the domain, and if so how far it is from the edge at least.
    margin: Option<i32>,
    parallel: bool,
    /// Locals from before the parallel loop that it reduces into.
    reductions: Vec<(Variable, Sum)>,
    /// In a loop or a function, where `for` is sequential without an attribute.
    nested: bool,
    /// It may run more than once for one cell.
    repeats: bool,
    /// It must change nothing outside itself.
    pure: bool,
    depth: usize,
}

struct Generator {
    dice: Dice,
    fuel: i32,
    rank: usize,
    /// Whether integer arithmetic is likely to overflow.
    wild: bool,
    /// Whether indices may be out of range.
    careless: bool,
    /// Whether it has derivatives, and so should be mostly floats that meet in products.
    smooth: bool,
    palette: Vec<Ty>,
    fields: Vec<Field>,
    /// What the current parallel loop does with each field.
    roles: BTreeMap<usize, Role>,
    /// The fields of the current function, and whether it writes them.
    used: BTreeMap<usize, bool>,
    functions: String,
    names: usize,
    scope: Scope,
}

impl Generator {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn declare(&mut self, ty: &Ty, mutable: bool) -> String {
        let name = self.name("v");
        self.scope.variables.push(Variable { name: name.clone(), ty: ty.clone(), mutable });
        name
    }

    fn any_type(&mut self) -> Ty {
        self.dice.pick(&self.palette)
    }

    /// One of the palette's that passes a test, or else `i32`.
    fn type_where(&mut self, test: impl Fn(&Ty) -> bool) -> Ty {
        let types: Vec<_> = self.palette.iter().filter(|ty| test(ty)).cloned().collect();
        if types.is_empty() { types::I32 } else { self.dice.pick(&types) }
    }

    fn within<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.scope.clone();
        self.scope.depth += 1;
        let result = work(self);
        self.scope = outer;
        result
    }

    /// Outer variables become read-only, and nothing can be left.
    fn seal(&mut self) {
        self.scope.variables.iter_mut().for_each(|variable| variable.mutable = false);
        (self.scope.labels, self.scope.returns, self.scope.reductions) = Default::default();
    }

    fn purely<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        self.within(|this| {
            this.seal();
            this.scope.pure = true;
            this.scope.depth -= 1;
            work(this)
        })
    }

    fn is_spent(&self) -> bool {
        self.fuel <= 0
    }
}

/// The module `seed_N`, whose function `program` describes it to the harness.
pub fn program(seed: u64, derivatives: bool) -> String {
    let mut dice = Dice(seed);
    let mut generator = Generator {
        fuel: dice.pick(&FUEL),
        rank: dice.pick(&[1, 1, 1, 1, 2, 2, 2, 3, 3, 4]),
        wild: dice.percent(15),
        careless: dice.percent(4),
        smooth: derivatives,
        palette: types::palette(&mut dice),
        dice,
        fields: Vec::new(),
        roles: BTreeMap::new(),
        used: BTreeMap::new(),
        functions: String::new(),
        names: 0,
        scope: Scope::default(),
    };
    if derivatives {
        generator.palette.extend(vec![generator.palette[0].clone(); 4]);
    }
    let (values, returned, body) = generator.kernel();
    let Generator { rank, fields, palette, functions, .. } = generator;

    // The declaration of each parameter, the argument for it, and its description.
    let fields = fields.iter().map(|field| {
        let Field { name, ty, rank, written, .. } = field;
        let place = if field.on_domain { "Domain" } else { "Table" };
        // A variant that changes has no gradient to compare.
        let active = ty.holds(|ty| matches!(ty, Ty::Float(_)))
            && !(*written && ty.holds(|ty| !ty.variants().is_empty()));
        let described = format!("field::<{}, {rank}>({name:?}, Place::{place}, {written})", both(ty));
        let marked = format!(".active::<{}, {rank}>()", render(&ty.to_string(), Dialect::Kernel));
        let described = if active && derivatives { described + &marked } else { described };
        (field.parameter(*written), format!("cast::<{}>(*{name})", field.type_name()), name, described)
    });
    let values = values.iter().map(|Variable { name, ty, .. }| {
        let described = format!("value::<{}>({name:?})", both(ty));
        (format!("{name}: {ty}"), format!("cast::<({ty},)>(*{name}).0"), name, described)
    });
    let all: Vec<_> = fields.chain(values).collect();
    let text = format!(
        "{declarations}{functions}«#[kernel({options})]\n¦»\
         fn run(origin: [i32; {rank}], base: i32, {parameters}) -> {returned} {{\n{body}}}\n\
         pub fn enter(origin: &[i32], base: i32, arguments: &mut [&mut dyn Any]) -> Vec<Leaf> {{\n\
         let [{names}] = arguments else {{ unreachable!() }};\nlet mut leaves = Vec::new();\n\
         run([{origin}], base, {arguments}).leaves(&mut leaves);\nleaves\n}}\n",
        declarations = String::from_iter(palette.iter().filter_map(Ty::declaration)),
        options = if derivatives { "grad, dual" } else { "" },
        parameters = list(all.iter().map(|parameter| parameter.0.clone())),
        arguments = list(all.iter().map(|parameter| parameter.1.clone())),
        names = list(all.iter().map(|parameter| parameter.2.clone())),
        origin = list((0..rank).map(|axis| format!("origin[{axis}]"))),
    );
    format!(
        "pub mod seed_{seed} {{\nuse fieldloom::prelude::*;\nuse harness::{{draw::*, *}};\nuse std::any::Any;\n{}\
         mod plain {{\nuse harness::{{cast, draw::*, oracle::*}};\nuse std::any::Any;\n{}}}\n\
         pub fn program() -> Program {{\nlet parameters = vec![{}];\n\
         Program {{ seed: {seed}, rank: {rank}, derivatives: {derivatives}, parameters, kernel: enter, oracle: plain::enter }}\n}}\n}}\n",
        render(&text, Dialect::Kernel),
        render(&text, Dialect::Oracle),
        list(all.iter().map(|parameter| format!("Parameter::{}", parameter.3))),
    )
}

/// A type in the kernel and in the oracle, as the kernel's module names them.
fn both(ty: &Ty) -> String {
    let mut plain = render(&ty.to_string(), Dialect::Oracle);
    for (name, module) in
        [("Vector", "oracle"), ("F32", "oracle"), ("F64", "oracle"), ("Record", "plain"), ("Choice", "plain")]
    {
        plain = plain.replace(name, &format!("{module}::{name}"));
    }
    format!("{}, {plain}", render(&ty.to_string(), Dialect::Kernel))
}

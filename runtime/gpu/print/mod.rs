//! Prints a lowered program. The layout of the text is here, and the spelling is a [`Syntax`].

mod body;
mod cuda;
mod tree;
mod uses;
mod wgsl;

use std::collections::{BTreeMap, BTreeSet};

use super::driver::{Dialect, Limits};
use super::ir::{Id, Inst, Label, Space, Ty};
use super::lower::{self, Lowered};
use crate::value::{Class, op};
use body::Printer;
use uses::{Place, Uses};

pub(super) struct Printed {
    pub text: String,
    /// For each block, whether it may be written.
    pub writes: Vec<bool>,
}

/// What a module has to declare.
#[derive(Default)]
struct Needs {
    spaces: BTreeMap<Space, Usage>,
    types: BTreeSet<(bool, usize)>,
    functions: BTreeSet<(u8, usize)>,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Usage {
    #[default]
    Read,
    Written,
    Atomic,
}

/// The parts of a module.
struct Module<'a> {
    kernel: &'a str,
    words: usize,
    lowered: &'a Lowered,
    needs: &'a Needs,
    /// Variables and functions.
    items: String,
    run: String,
}

trait Syntax {
    /// Whether the language lacks `goto`.
    const STRUCTURED: bool;
    fn expression(&self, inst: Inst, operands: [&str; 3], types: [Ty; 3], needs: &Needs) -> String;
    fn constant(&self, name: &str, ty: Ty, value: &str) -> String;
    /// One that starts as zero.
    fn variable(&self, name: &str, ty: Ty) -> String;
    fn module(&self, module: &Module) -> String;
}

/// Fails with the name of what the device lacks.
pub(super) fn print(
    lowered: &Lowered,
    kernel: &str,
    words: usize,
    limits: &Limits,
) -> Result<Printed, &'static str> {
    let (tree, mut needs) = (tree::of(&lowered.program, Id::NONE), Needs::default());
    let uses = Uses::of(&lowered.program, &tree, Id::NONE, lowered.work);
    uses.note(&lowered.program, &mut needs);
    let syntax = wgsl::Wgsl { zero: lowered.zero };
    let text = match limits.dialect {
        Dialect::Cuda => {
            let mut printer = Printer::new(&cuda::Cuda, &lowered.program, &uses, &needs, lowered.batch);
            let run = printer.function(&tree, Place::Anywhere);
            cuda::Cuda.module(&Module { kernel, words, lowered, needs: &needs, items: String::new(), run })
        }
        Dialect::Wgsl => {
            let mut items = functions(&syntax, &mut needs, limits.fuses);
            let mut printer = Printer::new(&syntax, &lowered.program, &uses, &needs, None);
            items += &printer.split(&tree, lowered.work);
            let run = printer.function(&tree, Place::Outside);
            syntax.module(&Module { kernel, words, lowered, needs: &needs, items, run })
        }
    };
    match (needs.types.contains(&(true, 8)), needs.types.iter().any(|ty| ty.1 == 8)) {
        (true, _) if !limits.float64 => return Err("`f64` (SHADER_F64)"),
        (_, true) if !limits.int64 => return Err("64-bit integers, which `usize` is too (SHADER_INT64)"),
        _ => {}
    }
    let is_written = |k| needs.spaces.get(&Space::Global(k as u32)).is_some_and(|usage| *usage > Usage::Read);
    Ok(Printed { text, writes: (0..lowered.layout.bindings.len()).map(is_written).collect() })
}

/// The maths that a WGSL program calls.
fn functions(syntax: &wgsl::Wgsl, needs: &mut Needs, fuses: bool) -> String {
    let mut text = String::new();
    for (row, size) in needs.functions.clone() {
        let ty = Ty { size, ..Ty::F32 };
        let (program, result) = lower::function(row, ty, syntax.zero, fuses);
        let tree = tree::of(&program, result);
        let uses = Uses::of(&program, &tree, result, Label::MAX);
        uses.note(&program, needs);
        let mut printer = Printer::new(syntax, &program, &uses, needs, None);
        let body = printer.function(&tree, Place::Anywhere);
        text += &wgsl::function(row, ty, &body, &printer.operand(result));
    }
    text
}

fn type_name(ty: Ty) -> String {
    match ty.class {
        Class::Bool => "bool".into(),
        Class::Float => format!("f{}", ty.bits()),
        Class::Signed => format!("i{}", ty.bits()),
        Class::Unsigned => format!("u{}", ty.bits()),
    }
}

fn signed(number: String) -> String {
    if number.starts_with('-') { format!("({number})") } else { number }
}

fn atomic_name(code: u8) -> &'static str {
    match code {
        op::ADD => "Add",
        op::MIN => "Min",
        op::MAX => "Max",
        _ => "Or",
    }
}

/// The sign of a binary operator that both languages have.
fn operator(code: u8, ty: Ty) -> Option<&'static str> {
    use crate::value::op::*;
    Some(match code {
        LT => "<",
        LE => "<=",
        EQ => "==",
        ADD => "+",
        SUB => "-",
        MUL => "*",
        DIV => "/",
        REM if !ty.is_float() => "%",
        AND => "&",
        OR => "|",
        XOR => "^",
        SHL => "<<",
        SHR => ">>",
        _ => return None,
    })
}

/// What C calls a function of floats.
fn function_name(code: u8) -> &'static str {
    use crate::value::op::*;
    const FROM_COPYSIGN: [&str; (ATANH - COPYSIGN) as usize + 1] = [
        "copysign", "floor", "ceil", "trunc", "round", "rint", "sqrt", "rsqrt", "cbrt", "hypot", "exp",
        "exp2", "expm1", "log", "log1p", "log2", "log10", "pow", "sin", "cos", "tan", "asin", "acos", "atan",
        "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
    ];
    match code {
        REM => "fmod",
        MIN => "fmin",
        MAX => "fmax",
        ABS => "fabs",
        _ => FROM_COPYSIGN[usize::from(code - COPYSIGN)],
    }
}

/// The shortest digits that give these bits, if they are those of zero or a normal number.
fn digits(ty: Ty, bits: u64) -> Option<String> {
    let (narrow, wide) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match ty {
        Ty::F32 => (narrow.is_normal() || bits == 0).then(|| format!("{narrow:?}")),
        _ => (wide.is_normal() || bits == 0).then(|| format!("{wide:?}")),
    }
}

fn array_name(space: Space) -> String {
    match space {
        Space::Global(k) => format!("b{k}"),
        Space::Shared(u32::MAX, _) => "tree".into(),
        Space::Shared(k, _) => format!("copy{k}"),
        Space::Local(..) => "stacks".into(),
    }
}

/// An expression without the brackets that surround all of it.
fn bare(expression: &str) -> &str {
    let Some(inner) = expression.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) else {
        return expression;
    };
    let depths = inner.chars().scan(0, |depth, c| {
        *depth += i32::from(c == '(') - i32::from(c == ')');
        Some(*depth)
    });
    if { depths }.all(|depth| depth >= 0) { inner } else { expression }
}

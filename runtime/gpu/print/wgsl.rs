//! How WGSL spells a program.

use super::{
    Module, Needs, Syntax, Usage, array_name, bare, digits, function_name, operator, type_name as name,
};
use crate::gpu::driver::GROUP;
use crate::gpu::ir::{Inst, Kind, Space, Ty};
use crate::value::{Class, op};

pub(super) struct Wgsl {
    /// The word that is always zero.
    pub zero: u32,
}

fn word(at: u32) -> String {
    format!("words[{}].{}", at / 4, ["x", "y", "z", "w"][at as usize % 4])
}

pub(super) fn function(row: u8, ty: Ty, body: &str, result: &str) -> String {
    let (function, ty) = (function_name(row), name(ty));
    format!("\nfn {function}_{ty}(a: {ty}, b: {ty}) -> {ty} {{\n{body}    return {};\n}}\n", bare(result))
}

pub(super) fn shared_variable(variable: &str, ty: Ty) -> String {
    format!("var<private> {variable}: {};\n", name(ty))
}

impl Wgsl {
    fn literal(&self, ty: Ty, bits: u64) -> String {
        let long = if ty.size == 8 { "l" } else { "" };
        match (ty.class, digits(ty, bits)) {
            (Class::Bool, _) => (bits != 0).to_string(),
            (Class::Float, Some(digits)) => super::signed(format!("{digits}{long}f")),
            // An infinity or a NaN may not be a constant.
            (Class::Float, None) => {
                format!(
                    "bitcast<{}>({bits:#x}{long}u | {}({}))",
                    name(ty),
                    name(ty.unsigned()),
                    word(self.zero)
                )
            }
            (Class::Signed, _) if i128::from(bits as i64) == ty.bounds().0 => {
                format!("({}{long}i - 1)", bits as i64 + 1)
            }
            (Class::Signed, _) => super::signed(format!("{}{long}i", bits as i64)),
            (Class::Unsigned, _) => format!("{bits}{long}u"),
        }
    }
}

impl Syntax for Wgsl {
    const STRUCTURED: bool = true;

    fn expression(
        &self,
        Inst { kind, ty, .. }: Inst,
        [a, b, c]: [&str; 3],
        types: [Ty; 3],
        needs: &Needs,
    ) -> String {
        let [x, y, z] = [a, b, c].map(bare);
        let (leaf, is_atomic) =
            (|space| format!("{}[{x}]", array_name(space)), |space| needs.spaces[&space] == Usage::Atomic);
        match kind {
            Kind::Constant(bits) => self.literal(ty, bits),
            Kind::Word(at) => word(at),
            Kind::Op(op::NOT) => format!("({}{a})", if ty == Ty::BOOL { '!' } else { '~' }),
            Kind::Op(op::NEG) => format!("(-{a})"),
            Kind::Op(op::ABS) => format!("abs({x})"),
            Kind::Op(op::ROUND_TIES_EVEN) => format!("round({x})"),
            Kind::Op(op::COUNT_ONES) => format!("countOneBits({x})"),
            Kind::Op(op::LEADING_ZEROS) => format!("countLeadingZeros({x})"),
            Kind::Op(op::REVERSE_BITS) => format!("reverseBits({x})"),
            Kind::Op(code) => match operator(code, types[0]) {
                Some(sign @ ("<<" | ">>")) => match y.trim_end_matches(['l', 'i', 'u']).parse::<u32>() {
                    Ok(bits) => format!("({a} {sign} {bits}u)"),
                    Err(_) if ty == Ty::U32 => format!("({a} {sign} {b})"),
                    Err(_) => format!("({a} {sign} u32({y}))"),
                },
                Some(sign) => format!("({a} {sign} {b})"),
                None => format!("{}({x})", function_name(code)),
            },
            Kind::Call(code) => format!("{}_{}({x}, {y})", function_name(code), name(ty)),
            Kind::Parameter(k) => ["a", "b"][usize::from(k)].into(),
            Kind::Fuse(_) => format!("fma({x}, {y}, {z})"),
            // With its brackets, a `<` in the condition cannot be taken for the start of a template.
            Kind::Select => format!("select({c}, {b}, {a})"),
            // Mesa 22.3 miscompiles the order of a sign-extended number and a constant, so it must not see the extension.
            Kind::Convert
                if types[0].class == Class::Signed
                    && types[0].size < 8
                    && ty.size == 8
                    && ty.class != Class::Float =>
            {
                format!("({0}({x}) | {0}({1}))", name(ty), word(self.zero))
            }
            Kind::Convert => format!("{}({x})", name(ty)),
            Kind::Bits => format!("bitcast<{}>({x})", name(ty)),
            Kind::Get => a.into(),
            Kind::Set => format!("{a} = {y}"),
            Kind::Thread => "thread".into(),
            Kind::Group => "group".into(),
            Kind::Groups => "groups".into(),
            Kind::Load(space) if is_atomic(space) => format!("atomicLoad(&{})", leaf(space)),
            Kind::Load(space) => leaf(space),
            Kind::Store(space) if is_atomic(space) => format!("atomicStore(&{}, {y})", leaf(space)),
            Kind::Store(space) => format!("{} = {y}", leaf(space)),
            Kind::Atomic(space, code) => format!("atomic{}(&{}, {y})", super::atomic_name(code), leaf(space)),
            Kind::Swap(space) => format!("atomicCompareExchangeWeak(&{}, {y}, {z}).exchanged", leaf(space)),
            Kind::Barrier => "workgroupBarrier()".into(),
            _ => unreachable!("fieldloom bug: printing an instruction that is not lowered"),
        }
    }

    fn constant(&self, variable: &str, _: Ty, value: &str) -> String {
        format!("let {variable} = {value};")
    }

    fn variable(&self, variable: &str, ty: Ty) -> String {
        format!("var {variable}: {};", name(ty))
    }

    fn module(&self, Module { kernel, words, lowered, needs, items, run }: &Module) -> String {
        let f64 = if needs.types.contains(&(true, 8)) { "enable wgpu_f64;\n" } else { "" };
        let mut text = format!(
            "// {kernel}\n{f64}@group(0) @binding(0) var<uniform> words: array<vec4<u32>, {}>;\n",
            words / 4
        );
        for (&space, &usage) in &needs.spaces {
            let word =
                name(if let Space::Global(k) = space { lowered.word_types[k as usize] } else { Ty::U32 });
            let (array, word) =
                (array_name(space), if usage == Usage::Atomic { format!("atomic<{word}>") } else { word });
            text += &match space {
                Space::Global(k) => {
                    let access = if usage == Usage::Read { "read" } else { "read_write" };
                    format!("@group(0) @binding({}) var<storage, {access}> {array}: array<{word}>;\n", k + 1)
                }
                Space::Shared(_, len) => format!("var<workgroup> {array}: array<{word}, {len}>;\n"),
                Space::Local(_, len) => format!("var<private> {array}: array<{word}, {len}>;\n"),
            };
        }
        format!(
            "{text}var<private> thread: u32;\nvar<private> group: u32;\nvar<private> groups: u32;\n{items}
@compute @workgroup_size({GROUP})
fn run(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) g: vec3<u32>, @builtin(num_workgroups) n: vec3<u32>) {{
    thread = t;
    group = g.x;
    groups = n.x;
{run}}}
"
        )
    }
}

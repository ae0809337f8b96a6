//! How CUDA C spells a program.

use super::uses::is_unary;
use super::{
    Module, Needs, Syntax, Usage, array_name, bare, digits, function_name, operator, signed,
    type_name as name,
};
use crate::gpu::driver::GROUP;
use crate::gpu::ir::{Inst, Kind, Space, Ty};
use crate::value::{Class, op};

pub(super) struct Cuda;

/// The functions wrap, which C's signed operators may not.
const PRELUDE: &str = "\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64; typedef float f32;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64; typedef double f64;
template <class T> static __device__ __forceinline__ T add(T a, T b) { return T(u64(a) + u64(b)); }
template <class T> static __device__ __forceinline__ T sub(T a, T b) { return T(u64(a) - u64(b)); }
template <class T> static __device__ __forceinline__ T mul(T a, T b) { return T(u64(a) * u64(b)); }
";

fn literal(ty: Ty, bits: u64) -> String {
    let long = if ty.size == 8 { "ll" } else { "" };
    match (ty.class, digits(ty, bits)) {
        (Class::Bool, _) => (bits != 0).to_string(),
        (Class::Float, Some(digits)) => signed(format!("{digits}{}", if ty.size == 4 { "f" } else { "" })),
        (Class::Float, None) => bits_as(ty, ty.unsigned(), &format!("{bits:#x}u{long}")),
        (Class::Signed, _) if i128::from(bits as i64) > ty.bounds().0 && ty.size >= 4 => {
            signed(format!("{}{long}", bits as i64))
        }
        (Class::Unsigned, _) if ty.size >= 4 => format!("{bits}u{long}"),
        _ => format!("{}({bits:#x})", name(ty)),
    }
}

fn bits_as(to: Ty, from: Ty, value: &str) -> String {
    match (from, to) {
        (Ty::F32, _) => format!("{}(__float_as_uint({value}))", name(to)),
        (Ty::F64, _) => format!("{}(__double_as_longlong({value}))", name(to)),
        (_, Ty::F32) => format!("__uint_as_float({value})"),
        (_, Ty::F64) => format!("__longlong_as_double({value})"),
        _ => format!("{}({value})", name(to)),
    }
}

impl Syntax for Cuda {
    const STRUCTURED: bool = false;

    fn expression(
        &self,
        Inst { kind, ty, .. }: Inst,
        [a, b, c]: [&str; 3],
        types: [Ty; 3],
        _: &Needs,
    ) -> String {
        let ([x, y, z], single) = ([a, b, c].map(bare), if ty == Ty::F32 { "f" } else { "" });
        let leaf = |space, ty| match space {
            Space::Shared(..) | Space::Local(..) if ty == Ty::U32 => format!("{}[{x}]", array_name(space)),
            _ => format!("(({}*){})[{x}]", name(ty), array_name(space)),
        };
        match kind {
            Kind::Constant(bits) => literal(ty, bits),
            Kind::Word(at) => format!("words.at[{at}]"),
            Kind::Op(op::NOT) => format!("({}{a})", if ty == Ty::BOOL { '!' } else { '~' }),
            Kind::Op(op::NEG) => format!("(-{a})"),
            Kind::Op(op::COUNT_ONES) => format!("u32(__popc({x}))"),
            Kind::Op(op::LEADING_ZEROS) => format!("u32(__clz({x}))"),
            Kind::Op(op::REVERSE_BITS) => format!("__brev({x})"),
            Kind::Op(code) => match operator(code, types[0]) {
                Some("+") if ty.is_signed() => format!("add({x}, {y})"),
                Some("-") if ty.is_signed() => format!("sub({x}, {y})"),
                Some("*") if ty.is_signed() => format!("mul({x}, {y})"),
                Some("<<") if ty.is_signed() => format!("{}(u64({x}) << {b})", name(ty)),
                Some(sign) => format!("({a} {sign} {b})"),
                None if is_unary(code) => format!("{}{single}({x})", function_name(code)),
                None => format!("{}{single}({x}, {y})", function_name(code)),
            },
            Kind::Fuse(_) => format!("fma{single}({x}, {y}, {z})"),
            Kind::Select => format!("({a} ? {b} : {c})"),
            Kind::Convert => format!("{}({x})", name(ty)),
            Kind::Bits => bits_as(ty, types[0], x),
            Kind::Get => a.into(),
            Kind::Set => format!("{a} = {y}"),
            Kind::Thread => "threadIdx.x".into(),
            Kind::Group => "blockIdx.x".into(),
            Kind::Groups => "gridDim.x".into(),
            Kind::Load(space) => leaf(space, ty),
            Kind::Store(space) => format!("{} = {y}", leaf(space, ty)),
            Kind::Atomic(space, code) => {
                format!("atomic{}(&{}, {y})", super::atomic_name(code), leaf(space, ty))
            }
            Kind::Swap(space) => format!("(atomicCAS(&{}, {y}, {z}) == {b})", leaf(space, types[1])),
            Kind::Barrier => "__syncthreads()".into(),
            _ => unreachable!("fieldloom bug: printing an instruction that is not lowered"),
        }
    }

    fn constant(&self, variable: &str, ty: Ty, value: &str) -> String {
        format!("const {} {variable} = {value};", name(ty))
    }

    fn variable(&self, variable: &str, ty: Ty) -> String {
        format!("{} {variable} = 0;", name(ty))
    }

    fn module(&self, Module { kernel, words, lowered, needs, run, .. }: &Module) -> String {
        let mut text = format!("// {kernel}\n{PRELUDE}struct Words {{ u32 at[{words}]; }};\n\n");
        text += &format!("extern \"C\" __global__ void __launch_bounds__({GROUP}) run(Words words");
        for space in (0..lowered.layout.bindings.len() as u32).map(Space::Global) {
            let is_written = needs.spaces.get(&space).is_some_and(|usage| *usage > Usage::Read);
            text += &format!(
                ", {}u8* __restrict__ {}",
                if is_written { "" } else { "const " },
                array_name(space)
            );
        }
        text += ") {\n";
        for &space in needs.spaces.keys() {
            match space {
                Space::Shared(_, len) => {
                    text += &format!("    __shared__ u32 {}[{len}];\n", array_name(space))
                }
                Space::Local(_, len) => text += &format!("    u32 {}[{len}];\n", array_name(space)),
                Space::Global(_) => {}
            }
        }
        text + run + "}\n"
    }
}

//! What the macro assumes of a method from its name alone. A user's method may share a name that is listed
//! here: it then cannot take `&mut self` without an explicit `(&mut x)`, which rustc reports.

use proc_macro2::Ident;

use crate::ir::Callee;

pub fn is_among(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|known| name == known)
}

/// Whether a call is most likely one of the runtime's own methods.
pub fn is_built_in(callee: &Callee) -> bool {
    matches!(callee, Callee::Method(name, _) if [OF_NUMBERS, OF_VECTORS, ABOUT_FIELDS].iter().any(|names| is_among(name, names)))
}

/// Their arguments have the scalar type of their receiver, so that `x.max(0)` works for a float.
#[rustfmt::skip]
pub const LIKE_RECEIVER: &[&str] = &[
    "min", "max", "clamp", "powf", "log", "atan2", "hypot", "copysign", "mul_add", "rem_euclid", "div_euclid",
    "wrapping_add", "wrapping_sub", "wrapping_mul", "saturating_add", "saturating_sub", "saturating_mul",
    "abs_diff", "div_ceil", "is_multiple_of", "extend",
];

/// Methods of numbers, ranges and options that take their receiver by value.
#[rustfmt::skip]
pub const OF_NUMBERS: &[&str] = &[
    "abs", "signum", "min", "max", "clamp", "rem_euclid", "div_euclid", "cast", "extend", "floor", "ceil",
    "trunc", "round", "round_ties_even", "fract", "recip", "sqrt", "rsqrt", "cbrt", "hypot", "powi", "powf", "exp",
    "exp2", "exp_m1", "ln", "ln_1p", "log", "log2", "log10", "sin", "cos", "sin_cos", "tan", "asin", "acos", "atan",
    "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "copysign", "mul_add", "to_degrees", "to_radians",
    "to_bits", "is_nan", "is_finite", "is_infinite", "is_normal", "is_sign_negative", "is_sign_positive", "pow",
    "isqrt", "ilog2", "abs_diff", "unsigned_abs", "div_ceil", "is_multiple_of", "is_power_of_two",
    "next_power_of_two", "is_negative", "is_positive", "count_ones", "count_zeros", "leading_zeros",
    "trailing_zeros", "swap_bytes", "reverse_bits", "rotate_left", "rotate_right", "wrapping_add", "wrapping_sub",
    "wrapping_mul", "wrapping_neg", "wrapping_abs", "wrapping_pow", "wrapping_shl", "wrapping_shr",
    "saturating_add", "saturating_sub", "saturating_mul", "step_by", "rev", "is_some", "is_none", "unwrap",
    "unwrap_or", "then_some",
];

/// Methods of vectors, matrices and quaternions. On a cell they count as reads, which keeps its field on the fast
/// path. `rotate` and `reflect` are left out, because a user's methods of those names often take `&mut self`.
#[rustfmt::skip]
pub const OF_VECTORS: &[&str] = &[
    "dot", "cross", "outer", "norm", "norm_squared", "normalize", "sum", "max_element", "min_element", "row", "col",
    "transpose", "trace", "diagonal", "determinant", "inverse", "solve", "polar", "sym_eigen", "svd", "to_array",
    "distance", "truncate", "product", "normalize_or_zero", "perp", "lerp", "to_rows", "xyz", "conjugate",
    "to_scaled_axis", "to_matrix", "nlerp", "slerp",
];

/// Methods that ask about a field or list without reading a cell.
pub const ABOUT_FIELDS: &[&str] = &[
    "extent",
    "range",
    "contains",
    "indices",
    "interior",
    "len",
    "is_empty",
    "__first",
    "__active_indices",
    "__active_interior",
];

pub const ITERATOR_METHODS: &[&str] = &["iter", "iter_mut", "into_iter", "zip", "enumerate"];

#[cfg(test)]
mod tests {
    use syn::{ImplItem, Item, Visibility};

    use super::*;

    #[test]
    fn the_methods_of_the_maths_library_are_listed() {
        let sources = [
            include_str!("../../runtime/math/vector.rs"),
            include_str!("../../runtime/math/matrix.rs"),
            include_str!("../../runtime/math/square.rs"),
            include_str!("../../runtime/math/quaternion.rs"),
            include_str!("../../runtime/math/decompose/mod.rs"),
        ];
        let items = sources.into_iter().flat_map(|source| syn::parse_file(source).unwrap().items);
        let unlisted: Vec<_> = items
            .flat_map(|item| if let Item::Impl(block) = item { block.items } else { Vec::new() })
            .filter_map(|item| if let ImplItem::Fn(method) = item { Some(method) } else { None })
            .filter(|method| matches!(method.vis, Visibility::Public(_)) && method.sig.receiver().is_some())
            .map(|method| method.sig.ident)
            .filter(|name| !is_among(name, OF_VECTORS) && !is_among(name, OF_NUMBERS))
            .collect();
        assert_eq!(unlisted, ["reflect", "rotate"]);
    }
}

//! Types that are refused for their spelling alone. Rustc would report each of them once for every use.

use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Error, GenericArgument, PathArguments, PathSegment, Type};

use crate::signature::bare;

/// Types that users reach for and that kernels, having no heap, refuse by name.
pub const HEAP_TYPES: &[&str] = &[
    "Vec",
    "VecDeque",
    "String",
    "Box",
    "Rc",
    "Arc",
    "HashMap",
    "HashSet",
    "BTreeMap",
    "BTreeSet",
    "BinaryHeap",
];
pub const NO_HEAP: &str = "kernels have no heap; use a fixed array such as `[0.0; 8]`, or pass in a field";

const PLAIN_TYPES: &[&str] = &[
    "f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "bool", "Vec2",
    "Vec3", "Vec4",
];

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    let Type::Path(path) = bare(ty) else { return None };
    path.path.segments.last()
}

/// The last name in a type's path, as `Vec` is in `std::vec::Vec<f32>`.
pub fn type_name(ty: &Type) -> Option<String> {
    last_segment(ty).map(|segment| segment.ident.to_string())
}

fn first_argument(ty: &Type) -> Option<&Type> {
    let PathArguments::AngleBracketed(list) = &last_segment(ty)?.arguments else { return None };
    list.args.iter().find_map(|arg| if let GenericArgument::Type(ty) = arg { Some(ty) } else { None })
}

pub fn has_arguments(ty: &Type) -> bool {
    first_argument(ty).is_some()
}

/// A `Box` or an `Arc` without arguments is the user's own shape.
pub fn is_heap(ty: &Type) -> bool {
    type_name(ty).is_some_and(|name| name == "String" || HEAP_TYPES.contains(&&*name) && has_arguments(ty))
}

fn reason(ty: &Type) -> Option<&'static str> {
    let name = type_name(ty);
    let entry = match ty {
        Type::Slice(slice) => Some(&*slice.elem),
        _ => first_argument(ty).filter(|_| name.as_deref() == Some("Vec")),
    };
    match (ty, name.as_deref(), entry) {
        (Type::ImplTrait(_) | Type::TraitObject(_), ..) => Some(
            "kernels have no `impl Trait` or `dyn Trait`; name a type parameter instead, as in `<F: Trait>`",
        ),
        (_, Some("String" | "str" | "char"), _) => {
            Some("kernels have no text; use a number or an enum, and keep the text on the host")
        }
        (_, _, Some(entry)) => type_name(entry).is_some_and(|name| PLAIN_TYPES.contains(&&*name)).then_some(
            "a slice or a `Vec` can hold only fields in a kernel; put numbers in a `Field` or a fixed array",
        ),
        _ => is_heap(ty).then_some(NO_HEAP),
    }
}

/// A type that reports `error`, and that rustc then takes for any other, so that no second error follows from it.
/// A bare `compile_error!` would count as `()`.
pub fn erroneous(error: Error) -> Type {
    let error = error.into_compile_error();
    Type::Verbatim(quote!(<[(); #error] as ::core::iter::IntoIterator>::Item))
}

pub fn is_erroneous(ty: &Type) -> bool {
    matches!(ty, Type::Verbatim(_))
}

/// The first part of an argument's type that no kernel can take.
pub fn refusal(ty: &Type) -> Option<Error> {
    struct Search(Option<Error>);
    impl VisitMut for Search {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match reason(ty) {
                Some(reason) => _ = self.0.get_or_insert_with(|| Error::new_spanned(ty, reason)),
                None => visit_mut::visit_type_mut(self, ty),
            }
        }

        /// A constant is the host's business.
        fn visit_expr_mut(&mut self, _: &mut syn::Expr) {}
    }
    let mut search = Search(None);
    search.visit_type_mut(&mut ty.clone());
    search.0
}

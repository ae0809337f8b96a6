//! What an element is made of, for messages, for files and for the fields that are taken from its members.

use std::any::TypeId;
use std::ops::Range;

use super::{Class, Element, V, planes};
use crate::mode::One;

pub enum Outline {
    /// With its size in bytes.
    Number(Class, usize),
    /// A vector, a matrix or an array, whose parts are in row-major order.
    Array { shape: Vec<usize>, item: fn() -> Outline, parts: Vec<Part> },
    /// A struct or a tuple.
    Struct(Vec<Part>),
    /// The tag is the position of a variant, and the members are those of all variants.
    Enum { variants: u32, tag: Part, members: Vec<Part> },
}

/// A member or item of an element.
pub struct Part {
    /// As source code appends it: `.pos`, `.0` or `[2]`.
    pub(crate) name: String,
    /// Where it lies in the `V<_, One>` of the element.
    pub(crate) bytes: Range<usize>,
    pub(crate) outline: fn() -> Outline,
    id: TypeId,
}

impl Part {
    pub fn of<T: Element, U: Element>(
        name: impl Into<String>,
        pick: impl Fn(&V<T, One>) -> &V<U, One>,
    ) -> Self {
        let model = T::lift(T::ZERO);
        let offset = std::ptr::from_ref(pick(&model)).addr() - (&raw const model).addr();
        let bytes = offset..offset + planes::bytes::<U>();
        Part { name: name.into(), bytes, id: TypeId::of::<U>(), outline: U::outline }
    }
}

/// The path, such as `.pos.x`, to the part of a `T` that lies at `offset`. It ends at the first part of the
/// type `until`, or else at the innermost one that source code can name.
pub fn path_to<T: Element>(mut offset: usize, until: Option<TypeId>) -> String {
    let (mut path, mut id, mut outline) = (String::new(), TypeId::of::<T>(), T::outline());
    while Some(id) != until
        && let Outline::Array { parts, .. } | Outline::Struct(parts) = &outline
        && let Some(part) = parts.iter().find(|part| part.bytes.contains(&offset))
    {
        path += &part.name;
        (offset, id, outline) = (offset - part.bytes.start, part.id, (part.outline)());
    }
    path
}

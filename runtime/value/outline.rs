//! The names of an element's parts, for messages and for the fields that are taken from them.

use std::any::TypeId;

use super::{Element, V, planes};
use crate::mode::One;

/// A member or item of an element.
pub struct Part {
    /// As source code appends it: `.pos`, `.0` or `[2]`.
    name: String,
    /// Where it lies in the `V<_, One>` of the element.
    bytes: std::ops::Range<usize>,
    id: TypeId,
    parts: fn() -> Vec<Part>,
}

impl Part {
    pub fn of<T: Element, U: Element>(
        name: impl Into<String>,
        pick: impl Fn(&V<T, One>) -> &V<U, One>,
    ) -> Self {
        let model = T::lift(T::ZERO);
        let offset = std::ptr::from_ref(pick(&model)).addr() - (&raw const model).addr();
        let bytes = offset..offset + planes::bytes::<U>();
        Part { name: name.into(), bytes, id: TypeId::of::<U>(), parts: U::outline }
    }
}

/// The path, such as `.pos.x`, to the part of a `T` that lies at `offset`. It ends at the first part of the
/// type `until`, or else at the innermost one.
pub fn path_to<T: Element>(mut offset: usize, until: Option<TypeId>) -> String {
    let (mut path, mut id, mut parts) = (String::new(), TypeId::of::<T>(), T::outline());
    while Some(id) != until
        && let Some(part) = parts.iter().find(|part| part.bytes.contains(&offset))
    {
        path += &part.name;
        (offset, id, parts) = (offset - part.bytes.start, part.id, (part.parts)());
    }
    path
}

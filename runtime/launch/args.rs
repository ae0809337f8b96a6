//! Arguments. Each goes through [`Arg`], so the macro never needs to know which ones are fields.

use super::Binder;
use crate::field::Field;
use crate::mode::{List, Mode, One, Permission, View};
use crate::value::{Element, V, Value, Zip};

/// Something that a kernel or a `#[func]` can be given.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "arguments are elements, `&Field` or `&mut Field`, structs with `#[derive(Args)]`, and slices of these two"
)]
pub trait Arg: Value {
    /// Shows `binder` each field, and gives the argument as a kernel holds it.
    #[doc(hidden)]
    fn bind(&self, binder: &mut Binder) -> V<Self, One>;
    /// The same for writing: each field passes its write gate.
    #[doc(hidden)]
    fn bind_mut(&mut self, binder: &mut Binder) -> V<Self, One>;
    /// Takes back what a `#[func]` made of a `&mut` element.
    #[doc(hidden)]
    #[inline(always)]
    fn unbind(&mut self, _value: V<Self, One>) {}
    /// Whether a method such as `len` may be the user's own, and so use cells.
    #[doc(hidden)]
    const HAS_OWN_METHODS: bool = false;
}

#[inline(always)]
pub fn has_own_methods<T: Arg + ?Sized, M: Mode>(_: &V<T, M>) -> bool {
    T::HAS_OWN_METHODS
}

/// An argument that is made of fields, which a kernel may take by `&mut`: a field, a list of fields, or a struct
/// that [derives](macro@crate::Args) `Args`. A kernel that takes `&mut S` for a type parameter `S` needs this bound.
///
/// Implement it only by deriving it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}` by `&mut`",
    note = "only fields can be written; return the value instead, or use a field of rank 0",
    note = "a type parameter that stands for fields needs the bound `fieldloom::Args`"
)]
pub trait Fields: Arg {
    #[doc(hidden)]
    #[inline(always)]
    fn bind_fields(&mut self, binder: &mut Binder) -> V<Self, One> {
        self.bind_mut(binder)
    }
}

impl<T: Element> Arg for T {
    #[inline(always)]
    fn bind(&self, _: &mut Binder) -> V<T, One> {
        T::lift(*self)
    }

    #[inline(always)]
    fn bind_mut(&mut self, _: &mut Binder) -> V<T, One> {
        T::lift(*self)
    }

    #[inline(always)]
    fn unbind(&mut self, value: V<T, One>) {
        *self = T::lower(value);
    }
}

// SAFETY: a view has no leaves.
unsafe impl<T: Element, const N: usize> Value for Field<T, N> {
    type Repr<M: Mode> = View<N>;

    #[inline(always)]
    fn blank<M: Mode>(_: &M) -> V<Self, M> {
        V::new(View::EMPTY)
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        visitor.handle::<View<N>>(a, b);
    }
}

impl<T: Element, const N: usize> Arg for Field<T, N> {
    #[inline(always)]
    fn bind(&self, binder: &mut Binder) -> V<Self, One> {
        binder.reads(self)
    }

    #[inline(always)]
    fn bind_mut(&mut self, binder: &mut Binder) -> V<Self, One> {
        binder.writes(self)
    }
}

impl<T: Element, const N: usize> Fields for Field<T, N> {}

/// An entry of a list: a field or an `Args` struct, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "a slice of `{Self}` cannot be used in a kernel",
    note = "slices must hold fields or `Args` structs; put numbers in a `Field` or a fixed array"
)]
pub trait Entry {
    type Field: Fields + Sized + 'static;
    fn field(&self) -> &Self::Field;
    /// `None` behind a shared reference.
    fn field_mut(&mut self) -> Option<&mut Self::Field>;
}

/// An entry that can be written.
#[diagnostic::on_unimplemented(message = "the fields in a list of `{Self}` cannot be written")]
pub trait EntryMut: Entry {}

impl<T: Element, const N: usize> Entry for Field<T, N> {
    type Field = Self;

    fn field(&self) -> &Self {
        self
    }

    fn field_mut(&mut self) -> Option<&mut Self> {
        Some(self)
    }
}

impl<E: Entry> Entry for &E {
    type Field = E::Field;

    fn field(&self) -> &E::Field {
        E::field(self)
    }

    fn field_mut(&mut self) -> Option<&mut E::Field> {
        None
    }
}

impl<E: Entry> Entry for &mut E {
    type Field = E::Field;

    fn field(&self) -> &E::Field {
        E::field(self)
    }

    fn field_mut(&mut self) -> Option<&mut E::Field> {
        E::field_mut(self)
    }
}

impl<T: Element, const N: usize> EntryMut for Field<T, N> {}
impl<E: EntryMut> EntryMut for &mut E {}

macro_rules! lists {
    ($($list:ty),*) => { $(
        // SAFETY: a list has no leaves.
        unsafe impl<E: Entry> Value for $list {
            type Repr<M: Mode> = List<E::Field>;

            #[inline(always)]
            fn blank<M: Mode>(_: &M) -> V<Self, M> {
                V::new(List::new(&[], Permission::Read))
            }

            #[inline(always)]
            fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
                visitor.handle::<List<E::Field>>(a, b);
            }
        }

        impl<E: Entry> Arg for $list {
            fn bind(&self, binder: &mut Binder) -> V<Self, One> {
                binder.within();
                let entries = self.iter().map(|entry| entry.field().bind(binder)).collect();
                V::new(binder.list(entries, Permission::Read))
            }

            fn bind_mut(&mut self, binder: &mut Binder) -> V<Self, One> {
                binder.within();
                let bind = |entry: &mut E| match entry.field_mut() {
                    Some(field) => field.bind_mut(binder),
                    None => entry.field().bind(binder),
                };
                let entries = self.iter_mut().map(bind).collect();
                V::new(binder.list(entries, Permission::Write))
            }
        }

        impl<E: EntryMut> Fields for $list {}
    )* };
}
lists!([E], Vec<E>);

impl<T: Element, const N: usize, const K: usize> Arg for [Field<T, N>; K] {
    fn bind(&self, binder: &mut Binder) -> V<Self, One> {
        binder.within();
        V::new(self.each_ref().map(|field| field.bind(binder)))
    }

    fn bind_mut(&mut self, binder: &mut Binder) -> V<Self, One> {
        binder.within();
        V::new(self.each_mut().map(|field| field.bind_mut(binder)))
    }
}

impl<T: Element, const N: usize, const K: usize> Fields for [Field<T, N>; K] {}

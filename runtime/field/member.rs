//! One member of every element, as a field or an array, without a copy.

use std::any::TypeId;
use std::ops::Range;
use std::panic::Location;
use std::ptr;

use ndarray::{ArrayView, ArrayViewMut, Dim, Dimension};

use super::geometry::Record;
use super::home::Need;
use super::memory::Memory;
use super::storage::Storage;
use super::tracking::Derive;
use super::{Field, exchange, stretches};
use crate::autodiff::host;
use crate::mode::One;
use crate::value::{Element, Scalar, V, path_to, planes};

/// Where the member that `pick` names lies in an element. A reference into the model can only be to a `U` that
/// is part of a `T`, so those bytes of any cell hold a valid `U`.
#[track_caller]
fn bytes_of<T: Element, U: Element>(pick: impl FnOnce(&V<T, One>) -> &V<U, One>) -> Range<usize> {
    let model = T::lift(T::ZERO);
    let offset = ptr::from_ref(pick(&model)).addr().wrapping_sub((&raw const model).addr());
    let room = planes::bytes::<T>().checked_sub(planes::bytes::<U>());
    assert!(
        room.is_some_and(|room| offset <= room),
        "the closure must return a member of its argument, as `|p| &p.pos.x` does"
    );
    offset..offset + planes::bytes::<U>()
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Returns one member of every element as a field, named after it.
    ///
    /// `pick` is called once, on a stand-in that has the element's members. Like a clone, the result shares its
    /// cells until it or this field is written. That of a sparse field is a sparse copy.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let mut pairs = Field::<(u8, Vec2), 1>::builder([3]).name("pairs").build()?;
    /// pairs.set([1], (7, vec2(1.0, 2.0)));
    /// let y = pairs.member(|pair| &pair.1.y);
    /// assert_eq!((y.to_vec(), y.name()), (vec![0.0, 2.0, 0.0], Some("pairs.1.y")));
    /// # Ok::<(), fieldloom::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `pick` returns anything but a part of its argument.
    #[track_caller]
    pub fn member<U: Element>(&self, pick: impl FnOnce(&V<T, One>) -> &V<U, One>) -> Field<U, N> {
        let offset = bytes_of(pick).start;
        // SAFETY: see `bytes_of`.
        unsafe { self.member_in(self.storage.memory().part(offset, Record::of::<U>()), offset, host::derive) }
    }

    /// Lends one member of every element to `work` as a field that is written in place, by a kernel for example.
    ///
    /// If `work` swaps or replaces that field, the member takes the values of the one left in its place.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let mut points = Field::filled([2], vec2(1, 2));
    /// points.with_member_mut(|p| &p.y, |y| y.fill(5));
    /// assert_eq!(points.to_vec(), [vec2(1, 5); 2]);
    /// ```
    ///
    /// # Panics
    ///
    /// If `pick` returns anything but a part of its argument, or a clone shares the cells and there is no memory
    /// for a copy. Also if `work` leaves a field of another shape; the member's values are then unspecified.
    #[track_caller]
    pub fn with_member_mut<U: Element, R>(
        &mut self,
        pick: impl FnOnce(&V<T, One>) -> &V<U, One>,
        work: impl FnOnce(&mut Field<U, N>) -> R,
    ) -> R {
        let (bytes, shape) = (bytes_of(pick), self.shape());
        // SAFETY: the part holds `U`s (see `bytes_of`), and any `U` leaves a valid `T`. The loan has `self`
        // until it is dropped, which cannot be skipped, and then reclaims the bytes.
        let member = unsafe {
            let part = self.storage.memory_mut().lend(bytes.clone(), Record::of::<U>());
            self.member_in(part, bytes.start, host::lend)
        };
        let mut loan = Loan { whole: self, member, bytes, site: Location::caller() };
        let result = work(&mut loan.member);
        let left = loan.member.shape();
        assert!(left == shape, "a member of shape {shape:?} was replaced by a field of shape {left:?}");
        result
    }

    /// # Safety
    /// `part` holds a `U` for each cell.
    #[track_caller]
    unsafe fn member_in<U: Element>(&self, part: Memory, offset: usize, derive: Derive) -> Field<U, N> {
        let name = self.name().map(|name| name.to_owned() + &path_to::<T>(offset, Some(TypeId::of::<U>())));
        // SAFETY: passed on to the caller.
        let storage = unsafe { Storage::new(part) };
        self.derived(storage, offset, name.map(Into::into), derive)
    }
}

/// A member that is out on loan. The borrower is free to keep what it was lent, and to leave something else.
struct Loan<'a, T: Element, U: Element, const N: usize> {
    whole: &'a mut Field<T, N>,
    member: Field<U, N>,
    bytes: Range<usize>,
    site: &'static Location<'static>,
}

impl<T: Element, U: Element, const N: usize> Drop for Loan<'_, T, U, N> {
    fn drop(&mut self) {
        self.take_back();
        self.whole.note_return(&self.member, self.bytes.start, self.site);
    }
}

impl<T: Element, U: Element, const N: usize> Loan<'_, T, U, N> {
    fn take_back(&mut self) {
        let Loan { whole, member, bytes, .. } = self;
        if member.storage.memory().is_loan_from(whole.storage.memory()) {
            member.storage.addresses().all_on_host(Need::Read);
            return;
        }
        if whole.is_sparse() {
            if member.shape() == whole.shape() && member.axes() == whole.axes() {
                let (record, from) = (Record::of::<U>(), member.storage.addresses());
                // SAFETY: this part of each cell is a `U`. The loan passed the gate, and was only a copy.
                unsafe {
                    stretches::assign(
                        (whole.storage.addresses(), bytes.start),
                        (from, 0, record),
                        record,
                        0..whole.len(),
                    )
                }
                return;
            }
            for (to, from) in
                whole.shape.cells().zip(member.shape.cells()).filter(|_| member.shape() == whole.shape())
            {
                let (at, to) = whole.storage.addresses().cell_on_host(to, Need::Change);
                // SAFETY: likewise.
                unsafe { planes::write(at.part(bytes.start), to, member.storage.read(from)) }
            }
            return;
        }
        // SAFETY: reclaiming keeps each leaf or makes it zero.
        unsafe { whole.storage.memory_mut() }.reclaim(bytes.clone());
        if member.shape() == whole.shape() {
            let at = whole.storage.addresses().part(bytes.start);
            for (to, from) in whole.shape.cells().zip(member.shape.cells()) {
                // SAFETY: the cell exists and this part of it is a `U`. Reclaimed memory is not shared.
                unsafe { planes::write(at, to, member.storage.read(from)) }
            }
        }
    }
}

impl<T: Element, const N: usize> Field<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// Borrows one number of every element as an array with its real strides. `pick` is as for
    /// [`member`](Self::member).
    ///
    /// # Panics
    ///
    /// If `pick` returns anything but a part of its argument.
    #[track_caller]
    pub fn member_view<S: Scalar>(
        &self,
        pick: impl FnOnce(&V<T, One>) -> &V<S, One>,
    ) -> ArrayView<'_, S, Dim<[usize; N]>> {
        self.note_read("member_view");
        // SAFETY: the part is an `S` (see `bytes_of`), and nothing writes a field while it is borrowed.
        unsafe {
            exchange::view(
                self.storage.addresses().all_on_host(Need::Read).part(bytes_of(pick).start),
                self.shape,
            )
        }
    }

    /// Borrows one number of every element as a mutable array with its real strides.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    ///
    /// let mut points = Field::<IVec2, 1>::zeros([2]);
    /// points.member_view_mut(|p| &p.x).fill(3);
    /// assert_eq!(points.get([1]), ivec2(3, 0));
    /// ```
    ///
    /// # Panics
    ///
    /// If `pick` returns anything but a part of its argument, or a clone shares the cells and there is no memory
    /// for a copy.
    #[track_caller]
    pub fn member_view_mut<S: Scalar>(
        &mut self,
        pick: impl FnOnce(&V<T, One>) -> &V<S, One>,
    ) -> ArrayViewMut<'_, S, Dim<[usize; N]>> {
        let offset = bytes_of(pick).start;
        self.expose("member_view_mut");
        // SAFETY: the part is an `S` (see `bytes_of`), and the gate made it ours while `self` is borrowed.
        unsafe {
            exchange::view_mut(self.storage.addresses().all_on_host(Need::Change).part(offset), self.shape)
        }
    }
}

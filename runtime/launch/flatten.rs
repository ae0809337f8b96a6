//! Runs a pointwise loop as one long row.
//!
//! If a loop's index does nothing but pick the same cell of some fields, it cannot tell their shape. When those fields lie
//! alike and the loop covers them, lanes take the cells in storage order, whatever the order and the lengths of the axes.

use super::space::{Domain, Space};
use crate::mode::{Axes, Handle, Mode, One, Site, plain};
use crate::value::{Prim, V, Value, Zip};

/// A list of arguments, as `(&mut first, (&mut second, ()))`.
pub trait Pointwise<M: Mode> {
    /// Calls `f` for each field, and with `None` for anything else.
    fn each(&mut self, f: &mut impl FnMut(Option<Axes>));
}

impl<M: Mode> Pointwise<M> for () {
    #[inline(always)]
    fn each(&mut self, _: &mut impl FnMut(Option<Axes>)) {}
}

impl<T: Value + ?Sized, M: Mode, Rest: Pointwise<M>> Pointwise<M> for (&mut V<T, M>, Rest) {
    #[inline(always)]
    fn each(&mut self, f: &mut impl FnMut(Option<Axes>)) {
        struct Each<'a, F>(&'a mut F);
        impl<M: Mode, F: FnMut(Option<Axes>)> Zip<M, M> for Each<'_, F> {
            #[inline(always)]
            fn leaf<S: Prim>(&mut self, _: &mut V<S, M>, _: &V<S, M>) {
                self.0(None);
            }
            #[inline(always)]
            fn handle<H: Handle>(&mut self, handle: &mut H, _: &H) {
                self.0(handle.axes());
            }
        }
        let model = *self.0;
        T::zip(self.0, &model, &mut Each(f));
        self.1.each(f);
    }
}

/// What is known of the fields so far.
struct Flat {
    space: Space,
    strides: Option<[usize; 6]>,
    fits: bool,
}

impl Flat {
    #[inline]
    fn check(&mut self, field: Option<Axes>) {
        let (Some(field), axes) = (field, self.space.axes()) else { return self.fits = false };
        let covers = |k: usize| {
            (axes[k].first, axes[k].step, axes[k].count)
                == (field.origin[k].into(), 1, field.extents[k] as u64)
        };
        let strides = std::array::from_fn(|k| field.strides.get(k).copied().unwrap_or(0));
        self.fits &= field.extents.len() == axes.len()
            && (0..axes.len()).all(covers)
            && *self.strides.get_or_insert(strides) == strides;
    }
}

/// Reshapes a field whose `len` cells all the loop's iterations cover. They are cells `0..len` in any order of axes, so the
/// view still holds every cell within its extents.
#[inline]
fn reshape(field: Option<Axes>, len: i32) {
    let Some(Axes { origin, extents, strides }) = field else { return };
    for k in 0..extents.len() {
        (origin[k], extents[k], strides[k]) =
            if k + 1 == extents.len() { (0, len, 1) } else { (0, 1, len as usize) };
    }
}

#[inline]
pub(super) fn flatten<D: Domain, M: Mode<Plain = One>>(
    cx: &M,
    domain: &mut V<D, M>,
    mut fields: impl Pointwise<M>,
) {
    let mut flat = Flat { space: D::space(cx.plain(), &plain(cx, domain)), strides: None, fits: true };
    fields.each(&mut |field| flat.check(field));
    if let (true, Ok(len @ 1..)) = (flat.fits, i32::try_from(flat.space.iterations()))
        && let Some(row) = D::one_row(cx, len)
    {
        fields.each(&mut |field| reshape(field, len));
        *domain = row;
    }
}

/// Whether an argument holds only dense fields and elements. A list is left out because lanes must agree on its index.
#[inline]
pub fn has_no_list<T: Value + ?Sized, M: Mode>(cx: &M, _: Site, argument: &V<T, M>) -> V<bool, M> {
    struct Plain(bool);
    impl<M: Mode> Zip<M, M> for Plain {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, _: &mut V<S, M>, _: &V<S, M>) {}
        #[inline(always)]
        fn handle<H: Handle>(&mut self, handle: &mut H, _: &H) {
            self.0 &= handle.axes().is_some();
        }
    }
    let mut plain = Plain(true);
    T::zip(&mut { *argument }, argument, &mut plain);
    cx.splat(plain.0)
}

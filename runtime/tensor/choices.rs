//! What a node decides from shapes alone, such as which axes stretch.
//!
//! Choices are plain bits in every mode. So lanes and surveys go on knowing what they knew of a position, and a GPU gets a
//! program with the choices already made. As selects, a few nested views kept NVRTC busy for minutes.

use crate::launch::{Arg, Binder};
use crate::mode::{Census, Description, Handle, Mode, One, Permission, Rebinder};
use crate::value::{V, Value, Zip};

/// A byte for each axis.
#[derive(Clone, Copy)]
pub struct Choices(u64);

impl Choices {
    pub(super) fn of(bytes: impl IntoIterator<Item: Into<u8>>) -> Self {
        Choices((0..).zip(bytes).fold(0, |all, (k, byte)| all | u64::from(byte.into()) << (8 * k)))
    }

    /// Which axes have one cell.
    pub(super) fn single(shape: impl IntoIterator<Item = usize>) -> Self {
        Choices::of(shape.into_iter().map(|length| length == 1))
    }

    #[inline(always)]
    pub(super) fn at(self, axis: usize) -> usize {
        (self.0 >> (8 * axis)) as u8 as usize
    }
}

impl Handle for Choices {
    #[inline(always)]
    fn enter<M: Mode>(&self, cx: &M, permission: Permission) -> Self {
        if const { M::STAGED } && !permission.is_gradient() {
            cx.staged().recorder().depend_on(self.0);
        }
        *self
    }

    #[inline(always)]
    fn count(&self, _: &mut Census) {}

    fn each_slot(&self, _: &mut dyn FnMut(usize)) {}

    fn describe(&self, description: &mut Description) {
        description.numbers.push(self.0);
    }

    fn rebind(&self, _: &mut Rebinder) -> Self {
        *self
    }
}

// SAFETY: it has no leaves.
unsafe impl Value for Choices {
    type Repr<M: Mode> = Choices;

    #[inline(always)]
    fn blank<M: Mode>(_: &M) -> V<Self, M> {
        V::new(Choices(0))
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        visitor.handle::<Choices>(a, b);
    }
}

impl Arg for Choices {
    fn bind(&self, _: &mut Binder) -> V<Self, One> {
        V::new(*self)
    }

    fn bind_mut(&mut self, _: &mut Binder) -> V<Self, One> {
        V::new(*self)
    }
}

//! Arrays and tuples as values.

use super::{Element, Outline, Part, V, Value, Zip, unrolled};
use crate::mode::{Mode, One};

// SAFETY: each member is walked once.
unsafe impl<T: Value, const N: usize> Value for [T; N] {
    type Repr<M: Mode> = [V<T, M>; N];

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new(filled(T::blank(cx)))
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        unrolled!(N, |k| { T::zip(&mut a[k], &b[k], visitor) });
    }
}

/// `[value; N]` without the loop that rustc makes of it, for the reason given at `unrolled!`.
#[inline(always)]
pub(crate) fn filled<T: Copy, const N: usize>(value: T) -> [T; N] {
    // Half the stack of a thread in rayon's pool.
    const {
        assert!(
            size_of::<T>() * N <= 1 << 20,
            "this array would overflow the stack: a kernel holds it once for each of 32 lanes, in at most 1 MiB; keep it in a field"
        );
    }
    let mut items = [const { std::mem::MaybeUninit::<T>::uninit() }; N];
    unrolled!(N, |k| {
        items[k].write(value);
    });
    // SAFETY: all `N` items were just written, and `MaybeUninit<T>` has the layout of `T`.
    unsafe { (&raw const items).cast::<[T; N]>().read() }
}

impl<T: Element, const N: usize> Element for [T; N] {
    const ZERO: Self = [T::ZERO; N];

    #[inline(always)]
    fn lift(value: Self) -> V<Self, One> {
        let mut items = filled(T::lift(T::ZERO));
        unrolled!(N, |k| { items[k] = T::lift(value[k]) });
        V::new(items)
    }

    #[inline(always)]
    fn lower(value: V<Self, One>) -> Self {
        let mut items = Self::ZERO;
        unrolled!(N, |k| { items[k] = T::lower(value[k]) });
        items
    }

    fn outline() -> Outline {
        let parts = (0..N).map(|k| Part::of::<Self, T>(format!("[{k}]"), |array| &array[k])).collect();
        Outline::Array { shape: vec![N], item: T::outline, parts }
    }
}

macro_rules! tuples {
    ($(($($t:ident $k:tt),*))*) => { $(
        // SAFETY: each member is walked once.
        #[allow(unused_variables, clippy::unused_unit)]
        unsafe impl<$($t: Value),*> Value for ($($t,)*) {
            type Repr<M: Mode> = ($(V<$t, M>,)*);

            #[inline(always)]
            fn blank<M: Mode>(cx: &M) -> V<Self, M> {
                V::new(($($t::blank(cx),)*))
            }

            #[inline(always)]
            fn zip<X: Mode, Y: Mode>(a: &mut V<Self, X>, b: &V<Self, Y>, visitor: &mut impl Zip<X, Y>) {
                $($t::zip(&mut a.$k, &b.$k, visitor);)*
            }
        }

        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($t: Element),*> Element for ($($t,)*) {
            const ZERO: Self = ($($t::ZERO,)*);

            #[inline(always)]
            fn lift(value: Self) -> V<Self, One> {
                V::new(($($t::lift(value.$k),)*))
            }

            #[inline(always)]
            fn lower(value: V<Self, One>) -> Self {
                ($($t::lower(value.$k),)*)
            }

            fn outline() -> Outline {
                Outline::Struct(vec![$(Part::of::<Self, $t>(concat!(".", $k), |tuple| &tuple.$k)),*])
            }
        }
    )* };
}

tuples! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11)
}

//! Loads and stores touch the lanes that are on, and nothing else.

use std::fmt::Debug;
use std::ptr;

use super::samples::{Random, masks};
use super::{lanes, vector};
use crate::simd::{Ints, Isa, Mask, On, Vector};

for_each_isa!(whole_cells, narrow_cells, lanes_that_are_off_never_fault, nodes_add_in_order);

/// Cells before and after a run, which must stay as they are.
const MARGIN: usize = 3;

fn on<I: Isa>(isa: I, bits: u32) -> On<I> {
    On { mask: I::Mask::from_bits(isa, bits), bits }
}

/// `value(l)` for the lanes that are on, and zero for the others.
fn masked<I: Isa, T: Default>(bits: u32, value: impl Fn(usize) -> T) -> Vec<T> {
    (0..I::LANES).map(|l| if bits >> l & 1 != 0 { value(l) } else { T::default() }).collect()
}

fn check_cells<I: Isa, V: Ints<I, Scalar: Debug + Default + PartialEq>>(isa: I, cell: fn(u64) -> V::Scalar) {
    let mut random = Random::new();
    for bits in masks::<I>() {
        let mut cells: Vec<_> = (0..I::LANES + 2 * MARGIN).map(|_| cell(random.bits())).collect();
        let (on, run) = (on(isa, bits), masked::<I, _>(bits, |l| cells[MARGIN + l]));
        let scattered = |l: usize| l * 7 % cells.len();
        // Reading a lane that is off would fault.
        let at = vector(isa, |l| if bits >> l & 1 != 0 { scattered(l) as i32 } else { i32::MAX });
        let gathered = masked::<I, _>(bits, |l| cells[scattered(l)]);
        // SAFETY: `cells` holds a run after the margin, and every index that is on.
        unsafe {
            assert_eq!(lanes(V::load::<false>(cells.as_ptr().add(MARGIN), on)), run);
            assert_eq!(lanes(V::load::<true>(cells.as_ptr().add(MARGIN), on)), run);
            assert_eq!(lanes(V::gather::<false>(cells.as_ptr(), at, on)), gathered);
            assert_eq!(lanes(V::gather::<true>(cells.as_ptr(), at, on)), gathered);
        }

        let new: Vec<_> = (0..I::LANES).map(|_| cell(random.bits())).collect();
        let mut expected = cells.clone();
        masked::<I, _>(bits, Some).into_iter().flatten().for_each(|l| expected[MARGIN + l] = new[l]);
        // SAFETY: `cells` holds a run after the margin.
        unsafe { vector::<I, V>(isa, |l| new[l]).store(cells.as_mut_ptr().add(MARGIN), on) };
        assert_eq!(cells, expected, "with lanes {bits:#b}");
    }
}

fn whole_cells<I: Isa>(isa: I) {
    check_cells::<I, I::I32>(isa, |bits| bits as i32);
    check_cells::<I, I::I64>(isa, |bits| bits as i64);
}

fn check_narrow<I: Isa, T: Copy + Debug + PartialEq + Into<i32>, const BYTES: usize>(
    isa: I,
    cell: fn(i32) -> T,
) {
    assert_eq!(size_of::<T>(), BYTES);
    let mut random = Random::new();
    for bits in masks::<I>() {
        let mut cells: Vec<_> = (0..I::LANES + 2 * MARGIN).map(|_| cell(random.bits() as i32)).collect();
        let (on, run) = (on(isa, bits), masked::<I, i32>(bits, |l| cells[MARGIN + l].into()));
        let new: Vec<_> = (0..I::LANES).map(|_| random.bits() as i32).collect();
        let mut expected = cells.clone();
        masked::<I, _>(bits, Some).into_iter().flatten().for_each(|l| expected[MARGIN + l] = cell(new[l]));
        // SAFETY: `cells` holds a run of `BYTES`-byte cells after the margin.
        unsafe {
            let start = cells.as_mut_ptr().add(MARGIN).cast();
            assert_eq!(lanes(I::load_narrow::<BYTES, false>(start, on)), run);
            assert_eq!(lanes(I::load_narrow::<BYTES, true>(start, on)), run);
            I::store_narrow::<BYTES>(vector(isa, |l| new[l]), start, on);
        }
        assert_eq!(cells, expected, "with lanes {bits:#b}");
    }
}

fn narrow_cells<I: Isa>(isa: I) {
    check_narrow::<I, u8, 1>(isa, |x| x as u8);
    check_narrow::<I, u16, 2>(isa, |x| x as u16);
}

fn lanes_that_are_off_never_fault<I: Isa>(isa: I) {
    let none = on(isa, std::hint::black_box(0));
    let zeros = I::I32::splat(isa, 0);
    // SAFETY: no lane is on, so no cell needs to be valid.
    unsafe {
        (I::I32::load::<false>(ptr::null(), none) | I::I32::load::<true>(ptr::null(), none))
            .store(ptr::null_mut(), none);
        (I::I64::load::<false>(ptr::null(), none) | I::I64::load::<true>(ptr::null(), none))
            .store(ptr::null_mut(), none);
        I::store_narrow::<1>(I::load_narrow::<1, true>(ptr::null(), none), ptr::null_mut(), none);
        I::store_narrow::<2>(I::load_narrow::<2, false>(ptr::null(), none), ptr::null_mut(), none);
        I::add_to_nodes(ptr::null_mut(), zeros, [I::i32_to_f32(zeros); 4], none.bits);
    }
}

fn nodes_add_in_order<I: Isa>(isa: I) {
    let mut random = Random::new();
    // Few nodes make lanes collide, and sums of unlike sizes show the order in their rounding.
    let mut nodes = [[0.0_f32; 4]; 5];
    for bits in masks::<I>() {
        let at =
            masked::<I, _>(bits, Some).into_iter().map(|l| l.map(|_| random.bits() as usize % nodes.len()));
        let at: Vec<_> = at.collect();
        let x: Vec<_> = (0..I::LANES).map(|_| [(); 4].map(|()| random.bits() as i32 as f32)).collect();
        let mut expected = nodes;
        for (node, x) in at.iter().zip(&x).filter_map(|(node, x)| Some(((*node)?, x))) {
            (0..4).for_each(|k| expected[node][k] += x[k]);
        }
        let at = vector(isa, |l| at[l].map_or(i32::MAX, |node| node as i32));
        let x = [0, 1, 2, 3].map(|k| vector(isa, |l| x[l][k]));
        // SAFETY: every lane that is on indexes `nodes`.
        unsafe { I::add_to_nodes(nodes.as_mut_ptr(), at, x, bits) };
        assert_eq!(nodes, expected, "with lanes {bits:#b}");
    }
}

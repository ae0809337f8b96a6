use fieldloom::ndarray::{ArrayD, ArrayViewD, Ix2, LinalgScalar};
use fieldloom::prelude::*;

use crate::random::{array, each_seed};
use crate::support::{each_device, same_on_any_pool_of, scrambled};

/// By the definition, for batches of rank 2.
fn product<T: LinalgScalar>(a: ArrayViewD<T>, b: ArrayViewD<T>, shape: [usize; 4]) -> ArrayD<T> {
    let ([g, h, m, n], k) = (shape, a.shape()[a.ndim() - 1]);
    let (a, b) = (a.broadcast([g, h, m, k]).unwrap(), b.broadcast([g, h, k, n]).unwrap());
    ArrayD::from_shape_fn(&shape[..], |p| {
        (0..k).fold(T::zero(), |sum, l| sum + a[[p[0], p[1], p[2], l]] * b[[p[0], p[1], l, p[3]]])
    })
}

#[test]
fn batches_broadcast_in_any_order_of_axes() {
    each_seed(100, |random| {
        let [g, h, m, n, k] = random.shape();
        let ([g, h], [other]) = (random.within(&[g, h]), random.within(&[h]));
        let h = if random.below(3) == 0 { 1 } else { h };
        let ((a, x), (b, y)) =
            (random.operand::<f32, 4>([g, h, m, k]), random.operand::<f32, 3>([other, n, k]));
        let shape = [g, if h == 1 { other } else { h }, m, n];
        let ((mut c, z), mut y) = (random.operand::<f32, 4>(shape), y);
        y.swap_axes(1, 2);
        c -= 2.0 * matmul(&a, b.t());
        assert_eq!(array(&c), z - 2.0 * product(x.view(), y.view(), shape));

        let ((a, x), (b, y)) =
            (random.operand::<i32, 4>([g, h, m, k]), random.operand::<i32, 3>([other, k, n]));
        assert_eq!(array(&matmul(&a, &b).eval()), product(x.view(), y.view(), shape));
    });
}

#[test]
fn a_product_replaces_what_its_target_held() {
    each_seed(40, |random| {
        let [m, n, k] = [0; 3].map(|_| [2, 3, 7, 17, 65][random.below(5)]);
        let ((a, x), (b, y)) = (random.operand::<f32, 2>([m, k]), random.operand::<f32, 2>([k, n]));
        let (mut c, _) = random.operand::<f32, 2>([m, n]);
        c.fill(f32::NAN);
        c.assign(matmul(&a, &b));
        assert_eq!(c.to_vec(), product(x.view(), y.view(), [1, 1, m, n]).into_iter().collect::<Vec<_>>());
    });
}

#[test]
fn large_products_are_cut_into_tiles() {
    each_device(|on| {
        let k = if cfg!(debug_assertions) { 18 } else { 300 };
        for [m, n] in [[530, 330], [1, 1100], [1100, 1]] {
            let a = on.field([m, k], |[i, l]| scrambled(i * 300 + l, 1000) as f32 / 1000.0);
            let b = on.field([k, n], |[l, j]| scrambled(j * 300 + l, 999) as f32 / 1000.0);
            let c = same_on_any_pool_of(on, || matmul(&a, &b).eval());
            let [a, b] =
                [a, b].map(|side| array(&side).mapv(f64::from).into_dimensionality::<Ix2>().unwrap());
            let wrong = c
                .to_vec()
                .into_iter()
                .zip(a.dot(&b))
                .find(|&(c, exact)| (f64::from(c) / exact - 1.0).abs() > 1e-5);
            assert_eq!(wrong, None);
        }
    });
}

#[test]
fn a_long_sum_keeps_its_later_terms() {
    each_device(|on| {
        // Added one by one, these are off by several parts in 10,000.
        let (x, ones) = (on.field([40_000, 2], |_| 0.1f32), on.field([40_000], |_| 1.0));
        let sums = matmul(x.t(), &ones).eval().to_vec();
        assert!(sums.iter().all(|sum| (sum / 4000.0 - 1.0).abs() < 3e-5), "{sums:?}");
    });
}

#[test]
fn a_product_is_an_operand_and_may_read_its_target() {
    each_device(|on| {
        let (mut a, v) = (on.field([2, 2], |[i, j]| (2 * i + j) as f32), on.line(&[1.0f32, -1.0]));
        a.update(|a| matmul(a, a));
        assert_eq!(a.to_vec(), [2.0, 3.0, 6.0, 11.0]);
        a += outer(&v, &v);
        assert_eq!(a.to_vec(), [3.0, 2.0, 5.0, 12.0]);
        a.assign(matmul(&v, &a.clone()) + matmul(&v, &v));
        assert_eq!(a.to_vec(), [0.0, -8.0, 0.0, -8.0]);
    });
}

#[test]
fn members_and_placed_fields_are_read_through_their_strides() {
    each_device(|on| {
        let (mut a, mut c) = Placement::dense([20, 20]).device(&on.device).place::<(f32, f32)>().unwrap();
        a.fill(2.0);
        let pairs = on.field([20, 20], |[i, j]| (-1.0f32, (i + j) as f32));
        for layout in [Layout::Aos, Layout::Soa] {
            c.assign(matmul(&a, &pairs.to_layout(layout).unwrap().member(|pair| &pair.1)));
            crate::support::assert_cells(&c, |[_, j]| (380 + 40 * j) as f32);
        }
        assert_eq!(a.to_vec(), [2.0; 400]);
    });
}

//! `assert_agreement` compares reverse mode, forward mode and Hessian-vector products with finite differences.

use fieldloom::prelude::*;

use crate::agreement::{Line, assert_agreement, assert_near, gradient, spread, tangent};
use crate::support::each_device;

/// The cells of `x` from `first` on, under a shape.
fn part<const N: usize>(x: &Line, first: usize, shape: [usize; N]) -> Field<f64, N> {
    x.slice_axis(0, first..first + shape.iter().product::<usize>()).eval().reshape(shape).eval()
}

fn flat<const N: usize>(y: Field<f64, N>) -> Line {
    y.reshape([y.len()]).eval()
}

#[func]
fn bend(x: f64, by: f64) -> f64 {
    if x > 0.0 { (x * by).sin() } else { x * x * by }
}

#[test]
fn a_broadcast_sums_its_gradient() {
    assert_agreement(&spread(3 * 35 + 35 + 3, -1.0, 1.0), |_, x| {
        let (a, row, column) = (part(x, 0, [3, 35]), part(x, 105, [35]), part(x, 140, [3, 1]));
        flat(maximum(a.zip(&row).map::<bend>(), &column).eval())
    });
}

#[test]
fn updates_in_place_and_of_slices_are_followed() {
    assert_agreement(&spread(2 * 36, 0.5, 1.5), |_, x| {
        let (mut a, b) = (part(x, 0, [6, 6]), part(x, 36, [6, 6]));
        for row in 0..2 {
            a.update(|a| a * a.t());
            let mut every_other = a.slice_axis_mut(row, (1..6).step_by(2));
            every_other *= b.slice_axis(row, ..3);
        }
        flat(a)
    });
}

#[test]
fn reductions_and_scans_have_derivatives() {
    let x = spread(2 * 90, 0.8, 1.2);
    assert_agreement(&x, |_, x| flat(part(x, 0, [2, 90]).mean_axis(1).eval()));
    assert_agreement(&x, |_, x| flat(part(x, 0, [2, 90]).prod_axis(-1).eval()));
    assert_agreement(&x, |_, x| flat(part(x, 0, [2, 90]).cumsum(1).eval()));
    assert_agreement(&x[..9], |_, x| sort(x));
}

#[test]
fn the_cells_that_win_share_a_gradient_evenly() {
    let ties: Vec<_> = (0..100).map(|i| if i % 3 == 0 { 2.0 } else { 1.0 }).collect();
    let greatest = |x: &Line| x.max_all().keep_dims().eval();
    assert_agreement(&spread(40, -1.0, 1.0), |_, x| greatest(x));
    each_device(|on| {
        let shares: Vec<_> = ties.iter().map(|x| (x - 1.0) / 34.0).collect();
        assert_near(&gradient(on, &ties, &[1.0], greatest), &shares, 1e-12, "the shares");
        let along: Vec<_> = (0..100).map(f64::from).collect();
        assert_near(&tangent(on, &ties, &along, greatest), &[49.5], 1e-12, "the mean of 0, 3, .. 99");

        let at_least_two = |x: &Line| maximum(x, 2.0).eval();
        assert_eq!(gradient(on, &[f64::NAN, 2.0, 1.0], &[1.0; 3], at_least_two), [1.0, 0.5, 0.0]);
        assert_eq!(gradient(on, &[1.0, f64::NAN, 2.0], &[1.0], greatest), [0.0, 1.0, 0.0]);
        assert_eq!(tangent(on, &[1.0, f64::NAN, 2.0], &[3.0, 4.0, 5.0], greatest), [4.0]);
    });
}

#[test]
fn products_have_derivatives() {
    assert_agreement(&spread(2 * 3 * 4 + 5 * 4 + 2 * 3 * 5, -1.0, 1.0), |_, x| {
        let (a, b, mut c) = (part(x, 0, [2, 3, 4]), part(x, 24, [5, 4]), part(x, 44, [2, 3, 5]));
        c += 0.5 * matmul(&a, b.t());
        let square = matmul(c.t(), &c).eval();
        // It overwrites a factor that an adjoint needs, with a result that has a gradient already.
        c.assign(matmul(matmul(&a, b.t()), &square));
        flat(c)
    });
    assert_agreement(&spread(6, -1.0, 1.0), |_, x| matmul(outer(x, x), x).eval());
    // The batches share a factor, and cannot be merged.
    assert_agreement(&spread(2 * 3 * 2 + 3 * 2 * 2, -1.0, 1.0), |_, x| {
        flat(matmul(&part(x, 0, [2, 1, 3, 2]), &part(x, 12, [3, 2, 2])).eval())
    });
}

#[test]
fn checkpoints_run_products_and_updates_again() {
    each_device(|on| {
        let w = on.field([30, 30], |[i, j]| f64::from((i * 7 + j) % 5 - 2) / 30.0).with_grad();
        let run = |builder: fieldloom::TapeBuilder| {
            let (mut a, mut loss) = (on.field([30, 30], |[i, j]| f64::from(i == j)), None);
            let tape = builder.record(|| {
                for _ in 0..150 {
                    a += 0.01 * matmul(&w, &a.clone());
                }
                loss = Some(a.sum_all().eval());
            });
            tape.backward(&loss.unwrap()).unwrap();
            (tape.saved_bytes(), w.grad().to_vec())
        };
        let (whole, limited) = (run(Tape::builder()), run(Tape::builder().memory_limit(400_000)));
        assert!(whole.0 > 1_000_000 && limited.0 <= 400_000, "{} and {} bytes", whole.0, limited.0);
        assert_near(&limited.1, &whole.1, 1e-12, "the gradient");
    });
}

#[test]
fn a_value_on_the_host_is_refused_unless_it_is_meant() {
    each_device(|on| {
        let reads: [fn(&Line) -> f64; 2] = [|x| x.sum(), |x| x.max()];
        for (name, read) in ["sum", "max"].into_iter().zip(reads) {
            let (x, mut y) = (on.line(&[1.0, 2.0]).with_grad(), on.zeros([2]));
            let ones = on.line(&[1.0; 2]);
            let error = Tape::record(|| y.assign(&x * read(&x))).backward_with(&y, &ones).unwrap_err();
            assert!(error.to_string().contains(&format!("`{name}`")), "{error}");
            Tape::record(|| y.assign(&x * no_grad(|| read(&x)))).backward_with(&y, &ones).unwrap();
            assert_eq!(x.grad().to_vec(), [read(&x); 2]);
        }
    });
}

#[test]
fn a_product_inside_no_grad_is_a_constant() {
    each_device(|on| {
        let (x, identity) = (on.line(&[1.0, 2.0]).with_grad(), on.field([2, 2], |[i, j]| f64::from(i == j)));
        let mut y = on.zeros([2]);
        let tape = Tape::record(|| {
            y.assign(&x * 2.0);
            no_grad(|| y.assign(matmul(&identity, &x)));
            y += matmul(&identity, &x);
        });
        tape.backward_with(&y, &on.line(&[1.0; 2])).unwrap();
        assert_eq!((y.to_vec(), x.grad().to_vec()), (vec![2.0, 4.0], vec![1.0; 2]));
    });
}

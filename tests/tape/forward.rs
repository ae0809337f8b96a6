//! Forward mode across launches, and around a tape.

use std::thread;

use fieldloom::Error;
use fieldloom::prelude::*;

use crate::kernels::*;
use crate::support::*;

fn seeded(cells: &[f64], direction: &[f64]) -> Line {
    let mut x = input(cells);
    x.set_dual(&line(direction));
    x
}

#[test]
fn tangents_follow_swaps_and_overwrites() {
    let (mut a, mut b) = (seeded(&[0.3, 1.1, 0.7], &[1.0, -2.0, 5.0]), line(&[0.0; 3]));
    forward_mode(|| {
        for _ in 0..3 {
            sine(&a, &mut b);
            std::mem::swap(&mut a, &mut b);
        }
        a.set([2], 0.0);
    })
    .unwrap();
    assert_close(&a.dual().to_vec(), &[slope_of_sines(0.3, 3), -2.0 * slope_of_sines(1.1, 3), 0.0]);
}

#[test]
fn each_scope_starts_from_set_dual_alone() {
    let mut x = seeded(&[3.0], &[1.0]);
    assert_eq!(x.dual().to_vec(), [1.0]);
    let y = forward_mode(|| product(&x, &x)).unwrap();
    let z = forward_mode(|| product(&x, &y)).unwrap();
    assert_eq!((y.dual().to_vec(), z.dual().to_vec()), (vec![6.0], vec![9.0]));
    for slope in [6.0, 18.0] {
        forward_mode(|| square(&mut x)).unwrap();
        assert_eq!(x.dual().to_vec(), [slope]);
    }
}

#[test]
fn a_constant_has_zero_tangents_and_a_field_from_outside_has_none() {
    let x = seeded(&[3.0], &[1.0]);
    let (constant, mut y) = forward_mode(|| (sum(&line(&[2.0])), product(&x, &x))).unwrap();
    assert_eq!(constant.dual().get([]), 0.0);
    square(&mut y);
    assert_refused(y.try_dual(), &["field `product`", "no `forward_mode` wrote"]);
}

#[test]
fn the_second_derivative_of_a_cube() {
    let x = seeded(&[2.0], &[1.0]);
    forward_mode(|| differentiate(|| sum(&product(&product(&x, &x), &x)))).unwrap().unwrap();
    assert_eq!((x.grad().to_vec(), x.grad().dual().to_vec()), (vec![12.0], vec![12.0]));
}

#[test]
fn a_hessian_vector_product_through_overwritten_fields() {
    // The loss is a^4 b, so the mixed derivative is 4 a^3.
    let (mut a, b) = (input(&[2.0]), seeded(&[3.0], &[1.0]));
    let loss = || {
        square(&mut a);
        square(&mut a);
        sum(&product(&a, &b))
    };
    forward_mode(|| differentiate(loss)).unwrap().unwrap();
    assert_eq!((a.grad().dual().to_vec(), b.grad().dual().to_vec()), (vec![32.0], vec![0.0]));
}

#[test]
fn the_tangents_of_a_seed_count() {
    // The gradient is 2 x seed, and the seed is x.
    let x = seeded(&[3.0], &[1.0]);
    forward_mode(|| {
        let (tape, y) = record(|| product(&x, &x));
        tape.backward_with(&y, &x).unwrap();
    })
    .unwrap();
    assert_eq!((x.grad().to_vec(), x.grad().dual().to_vec()), (vec![18.0], vec![12.0]));
}

#[test]
fn a_kernel_without_dual_is_refused() {
    let mut x = seeded(&[3.0, 4.0], &[1.0, 1.0]);
    let result = forward_mode(|| shift(&mut x, 1, 1));
    assert!(matches!(result, Err(Error::NotDifferentiable { kernel: "shift", lacks: "dual", .. })));
    assert_eq!(x.to_vec(), [3.0, 6.0]);
    assert_refused(x.try_dual(), &["`#[kernel(dual)]`", file!()]);
}

#[test]
fn a_hessian_needs_dual_wherever_the_gradient_has_tangents() {
    let (mut a, b) = (input(&[2.0, 0.0]), seeded(&[3.0, 3.0], &[1.0, 1.0]));
    let loss = || {
        shift(&mut a, 1, 1);
        sum(&product(&a, &b))
    };
    assert_refused(forward_mode(|| differentiate(loss)).unwrap(), &["kernel `shift`", "lacks `dual`"]);
}

#[test]
fn what_tangents_cannot_follow_is_refused() {
    let x = seeded(&[3.0], &[1.0]);
    let cube = |square: &dyn Fn() -> Line| forward_mode(|| product(&square(), &x));
    assert_refused(cube(&|| line(&product(&x, &x).to_vec())), &["`to_vec`", "`forward_mode`", file!()]);
    let elsewhere = || thread::scope(|scope| scope.spawn(|| product(&x, &x)).join().unwrap());
    assert_refused(cube(&elsewhere), &["another thread"]);
    assert_refused(cube(&|| forward_mode(|| product(&x, &x)).unwrap()), &["inner `forward_mode`"]);
    assert_refused(cube(&|| product(&x, &x).dual()), &["`dual()`"]);
    assert_eq!(cube(&|| no_grad(|| product(&x, &x))).unwrap().dual().to_vec(), [9.0]);

    let (tape, loss) = record(|| sum(&product(&x, &x)));
    assert_refused(forward_mode(|| tape.backward(&loss)), &["recorded outside"]);
    let inside_a_tape = differentiate(|| sum(&forward_mode(|| product(&x, &x)).unwrap().dual()));
    assert_refused(inside_a_tape, &["`dual()`"]);
}

//! The stacks of an adjoint, and a tape that spans devices.

use fieldloom::prelude::*;

/// Each pass overwrites a cell that the next one reads, so the journal grows as well as the loop's stack.
#[kernel(grad)]
fn power(x: &Field<f64, 1>, passes: &Field<i32, 1>, y: &mut Field<f64, 1>) {
    for i in y.indices() {
        y[i] = 1.0;
        let mut other = 1.0;
        for _ in 0..passes[i] {
            y[i] *= x[i];
            other *= x[i];
        }
        y[i] += other;
    }
}

#[test]
fn stacks_that_overflow_grow_and_add_no_gradient_twice() {
    let on = gpu!();
    for longest in [3, 2000, 40] {
        let passes = on.field([600], |[i]| if i % 97 == 5 { longest } else { i % 4 });
        let (x, mut y) = (on.field([600], |[i]| 1.0 + f64::from(i) * 1e-6).with_grad(), on.zeros([600]));
        Tape::record(|| power(&x, &passes, &mut y)).backward_with(&y, &on.field([600], |_| 1.0)).unwrap();
        for ((slope, x), n) in x.grad().to_vec().into_iter().zip(x.to_vec()).zip(passes.to_vec()) {
            let expected = 2.0 * f64::from(n) * x.powi(n - 1);
            assert!((slope - expected).abs() <= 1e-10 * expected, "{slope} for {n} passes");
        }
    }
}

#[kernel(grad)]
fn square(x: &mut Field<f64, 1>) {
    for i in x.indices() {
        x[i] = x[i] * x[i];
    }
}

#[test]
fn a_gradient_flows_from_device_to_device() {
    let (on, cpu) = (gpu!(), Device::checked());
    for [first, second] in [[&on.device, &cpu], [&cpu, &on.device]] {
        let (x, mut z) = (on.line(&[2.0, 3.0]).to(first).unwrap().with_grad(), on.zeros([2]));
        let tape = Tape::record(|| {
            let mut y = x.clone();
            square(&mut y);
            z = y.to(second).unwrap();
            square(&mut z);
        });
        tape.backward_with(&z, &on.line(&[1.0, 1.0])).unwrap();
        let mut gradient = x.grad();
        square(&mut gradient);
        assert_eq!((x.grad().to_vec(), gradient.to_vec()), (vec![32.0, 108.0], vec![1024.0, 11664.0]));
    }
}

//! What `backward` computes, and where the results are found.

use fieldloom::prelude::*;

use crate::kernels::*;
use crate::support::*;

#[kernel(grad)]
fn double<T: Real>(a: &Field<T, 1>, b: &mut Field<T, 1>) {
    for i in a.indices() {
        b[i] = a[i] * 2 + 1;
    }
}

#[kernel(grad)]
fn add_up(z: &Field<f32, 1>, loss: &mut Field<f32, 0>) {
    for i in z.indices() {
        loss[[]] += z[i];
    }
}

#[test]
fn one_template_used_twice_on_the_fields_of_a_placement() {
    let cpus = Simd::available().into_iter().map(|simd| Device::cpu_with(simd).unwrap());
    for device in cpus.chain([Device::checked()]) {
        let (x, mut y, mut z) = Placement::dense([16]).device(&device).place::<(f32, f32, f32)>().unwrap();
        let (mut x, mut loss) = (x.with_grad(), Field::scalar(0.0).to(&device).unwrap());
        (0..16).for_each(|i| x.set([i], i as f32));
        let tape = Tape::record(|| {
            double(&x, &mut y);
            double(&y, &mut z);
            add_up(&z, &mut loss);
        });
        tape.backward(&loss).unwrap();
        assert_eq!(z.to_vec(), (0..16).map(|i| 4.0 * i as f32 + 3.0).collect::<Vec<_>>());
        assert_eq!(x.grad().to_vec(), [4.0; 16]);
        assert_eq!((z.as_ptr().addr() - x.as_ptr().addr(), z.byte_strides()), (8, [12]));
    }
}

#[test]
fn an_intermediate_needs_no_mark() {
    let x = input(&[3.0]);
    differentiate(|| sum(&product(&x, &x))).unwrap();
    assert_eq!(x.grad().to_vec(), [6.0]);
    assert_eq!(x.grad().name(), Some("x.grad"));
}

#[test]
fn backward_replaces_gradients_changes_no_values_and_can_be_repeated() {
    let mut x = input(&[3.0, -1.0]);
    let (tape, loss) = record(|| {
        square(&mut x);
        sum(&x)
    });
    let view = x.view();
    for _ in 0..3 {
        tape.backward(&loss).unwrap();
        assert_eq!(x.grad().to_vec(), [6.0, -2.0]);
        assert_eq!((view.to_vec(), loss.get([])), (vec![9.0, 1.0], 10.0));
    }
}

#[test]
fn a_gradient_is_a_value_of_its_own() {
    let x = input(&[3.0]);
    differentiate(|| sum(&product(&x, &x))).unwrap();
    let (kept, mut changed) = (x.grad(), x.grad());
    changed.fill(0.0);
    assert_eq!(x.grad().to_vec(), [6.0]);
    differentiate(|| sum(&x)).unwrap();
    assert_eq!((kept.to_vec(), x.grad().to_vec()), (vec![6.0], vec![1.0]));
}

#[test]
fn a_seed_weighs_the_cells_of_any_output() {
    let x = input(&[1.0, 2.0]);
    let (tape, (y, z)) = record(|| {
        let y = product(&x, &x);
        let z = product(&y, &x);
        (y, z)
    });
    tape.backward_with(&z, &line(&[10.0, -1.0])).unwrap();
    assert_eq!(x.grad().to_vec(), [30.0, -12.0]);
    tape.backward_with(&y, &line(&[0.0, 1.0])).unwrap();
    assert_eq!(x.grad().to_vec(), [0.0, 4.0]);
    assert_refused(tape.backward_with(&y, &line(&[1.0])), &["shape [2]", "shape [1]"]);
}

#[test]
fn a_gradient_has_its_fields_offset_and_axes_whatever_the_seeds() {
    let mut x = Field::<f64, 2>::builder([2, 3]).offset([5, 0]).column_major().needs_grad().build().unwrap();
    let tape = Tape::record(|| advance(&mut x, 5));
    tape.backward_with(&x, &Field::from_fn([2, 3], |[t, i]| f64::from(10 * t + i))).unwrap();
    let gradient = x.grad();
    assert_eq!((gradient.offset(), gradient.axes()), ([5, 0], [1, 0]));
    assert_eq!(gradient.to_vec(), [10.0, 12.0, 14.0, 0.0, 0.0, 0.0]);
}

#[test]
fn earlier_results_are_constants_to_a_new_tape() {
    let x = input(&[3.0]);
    let (before, (_tape, recorded)) = (x.clone(), record(|| product(&x, &x)));
    differentiate(|| sum(&product(&product(&recorded, &before), &x))).unwrap();
    assert_eq!(x.grad().to_vec(), [27.0]);
}

#[test]
fn a_field_that_the_loss_does_not_depend_on_has_a_zero_gradient() {
    let (x, unused) = (input(&[3.0]), input(&[4.0]));
    differentiate(|| {
        product(&unused, &x);
        sum(&x)
    })
    .unwrap();
    assert_eq!((x.grad().to_vec(), unused.grad().to_vec()), (vec![1.0], vec![0.0]));
}

#[test]
fn an_intermediate_can_be_marked_while_recording() {
    let x = input(&[3.0]);
    let (tape, (y, loss)) = record(|| {
        let mut y = product(&x, &x).with_grad();
        square(&mut y);
        let loss = sum(&y);
        (y, loss)
    });
    tape.backward(&loss).unwrap();
    assert_eq!((y.grad().to_vec(), x.grad().to_vec()), (vec![18.0], vec![108.0]));
}

#[test]
fn empty_fields_have_empty_gradients() {
    let mut x = input(&[]);
    differentiate(|| {
        square(&mut x);
        sum(&product(&x, &x))
    })
    .unwrap();
    assert_eq!(x.grad().shape(), [0]);
}

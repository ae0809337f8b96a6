//! Whatever a tape cannot follow is an error that names the place and the way out.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fieldloom::Error;
use fieldloom::prelude::*;

use crate::kernels::*;
use crate::support::*;

#[func]
fn head(a: &Line) -> f64 {
    a[0]
}

#[func]
fn copy_head(a: &Line, b: &mut Line) {
    b[0] = a[0];
}

#[test]
fn a_kernel_without_grad_on_tracked_data() {
    let (x, mut y) = (input(&[3.0]), line(&[0.0]));
    let place = format!("{}:{}:", file!(), line!() + 2);
    let result = differentiate(|| {
        copy(&x, &mut y, 0, 1);
        sum(&product(&x, &y))
    });
    assert!(matches!(result, Err(Error::NotDifferentiable { kernel: "copy", lacks: "grad", .. })));
    assert_refused(result, &[&place, "`#[kernel(grad)]`", "`no_grad`"]);
    assert_eq!(y.to_vec(), [3.0]);
    assert!(x.try_grad().is_err());
}

#[test]
fn a_kernel_without_grad_that_overwrites_tracked_data() {
    let mut x = input(&[3.0]);
    let result = differentiate(|| {
        copy(&line(&[1.0]), &mut x, 0, 1);
        sum(&x)
    });
    assert_refused(result, &["kernel `copy`"]);
}

#[test]
fn a_func_that_the_host_calls_to_write_tracked_data() {
    let (x, mut y) = (input(&[3.0]), line(&[0.0]));
    let result = differentiate(|| {
        copy_head(&x, &mut y);
        sum(&y)
    });
    assert_refused(result, &["`copy_head`", "call it from a `#[kernel(grad)]`"]);
}

type Read = fn(&Line) -> f64;

const READS: [(&str, Read); 8] = [
    ("`get`", |y| y.get([0])),
    ("`try_get`", |y| y.try_get([0]).unwrap()),
    ("`view`", |y| y.view().sum()),
    ("`member_view`", |y| y.member_view(|value| value).sum()),
    ("`to_vec`", |y| y.to_vec()[0]),
    ("`to_array`", |y| y.to_array()[0]),
    ("`first`", |y| first(y)),
    ("`head`", |y| head(y)),
];

#[test]
fn tracked_data_that_goes_to_the_host_before_more_is_recorded() {
    for (name, read) in READS {
        let x = input(&[3.0]);
        let marked = differentiate(|| sum(&product(&x, &line(&[read(&x)]))));
        assert_refused(marked, &[name, "field `x`", file!(), "`no_grad`"]);
        let computed = differentiate(|| {
            let mut loss = sum(&x);
            loss.set([], read(&product(&x, &x)));
            loss
        });
        assert_refused(computed, &[name, "field `product`", file!()]);
    }
}

#[test]
fn the_host_may_read_constants_anything_at_the_end_and_anything_in_no_grad() {
    for (_, read) in READS {
        let (x, constant) = (input(&[3.0]), line(&[2.0]));
        differentiate(|| {
            let y = product(&x, &line(&[read(&product(&constant, &constant))]));
            assert_eq!((no_grad(|| read(&y)), y.to_string()), (12.0, "[12]".to_owned()));
            let loss = sum(&y);
            assert_eq!((read(&y), read(&x)), (12.0, 3.0));
            loss
        })
        .unwrap();
        assert_eq!(x.grad().to_vec(), [4.0]);
    }
}

#[test]
fn a_mutable_view_of_tracked_data() {
    let views: [fn(&mut Line); 3] = [
        |y| y.view_mut()[0] *= 2.0,
        |y| y.member_view_mut(|value| value)[0] = 0.0,
        |y| no_grad(|| y.view_mut()[0] = 9.0),
    ];
    for view in views {
        let x = input(&[3.0, 4.0]);
        let result = differentiate(|| {
            let mut y = product(&x, &x);
            view(&mut y);
            sum(&y)
        });
        assert_refused(result, &["view_mut`", "field `product`", file!(), "use `set`"]);
    }
}

#[test]
fn an_optimisers_step_inside_a_recording() {
    let mut x = input(&[3.0]);
    differentiate(|| sum(&x)).unwrap();
    let result = differentiate(|| {
        Sgd::new(0.1).step(&mut x);
        sum(&x)
    });
    assert_refused(result, &["`step`", "field `x`", file!()]);
}

#[test]
fn a_second_tape_on_tracked_data() {
    let x = input(&[3.0]);
    let result = differentiate(|| {
        let y = product(&x, &x);
        record(|| sum(&y)).1
    });
    assert_refused(result, &["`total`", "field `product`", "second scope", "support.rs"]);
}

#[test]
fn the_result_of_a_second_tape_on_a_marked_field() {
    let x = input(&[3.0]);
    let result = differentiate(|| sum(&product(&x, &record(|| product(&x, &x)).1)));
    assert_refused(result, &["`multiply`", "field `product`", "inner tape"]);
}

#[test]
fn forces_from_an_inner_tape() {
    let x = input(&[3.0]);
    let inner = format!("inner tape at {}:{}:", file!(), line!() + 3);
    let forces = || {
        let mut energy = Field::scalar(0.0);
        Tape::record(|| total(&product(&x, &x), &mut energy)).backward(&energy).unwrap();
        x.grad()
    };
    assert_refused(differentiate(|| sum(&product(&x, &forces()))), &["field `x.grad`", &inner]);
    assert_refused(differentiate(|| sum(&product(&x, &line(&forces().to_vec())))), &["`to_vec`", &inner]);

    differentiate(|| sum(&product(&x, &no_grad(forces)))).unwrap();
    assert_eq!(x.grad().to_vec(), [6.0]);
}

#[test]
fn a_second_tape_on_other_data_disturbs_nothing() {
    let (x, other) = (input(&[3.0]), input(&[5.0]));
    differentiate(|| {
        let y = product(&x, &x);
        differentiate(|| sum(&product(&other, &other))).unwrap();
        sum(&y)
    })
    .unwrap();
    assert_eq!((x.grad().to_vec(), other.grad().to_vec()), (vec![6.0], vec![10.0]));
}

#[test]
fn a_shared_loop_whose_iterations_touch_each_others_cells() {
    let run = |distance| {
        // `checked` would panic at the race itself.
        let device = Some(Device::default()).filter(Device::is_gpu).unwrap_or_else(Device::cpu);
        let mut x = input(&[1.0; 4]).to(&device).unwrap().with_grad();
        differentiate(|| {
            shift(&mut x, 2, distance);
            sum(&x)
        })
        .map(|()| x.grad().to_vec())
    };
    assert_eq!(run(2).unwrap(), [3.0, 3.0, 0.0, 0.0]);
    assert_refused(run(1), &["kernel `shift`", file!(), "`#[serial]`"]);
}

#[test]
fn a_panic_that_was_caught_inside_the_recording() {
    let x = input(&[3.0, 4.0]);
    let result = differentiate(|| {
        let mut y = line(&[0.0; 2]);
        let panicked = catch_unwind(AssertUnwindSafe(|| multiply(&x, &x, &mut y, 0, 3))).is_err();
        assert!(panicked || x.device().sync().is_err());
        sum(&y)
    });
    let causes = if x.device().is_gpu() {
        ["kernel `multiply`", "out of range"]
    } else {
        ["`multiply` panicked", file!()]
    };
    assert_refused(result, &causes);
}

#[test]
fn a_panic_that_ends_a_recording_leaves_no_trace() {
    let (x, mut y) = (input(&[3.0]), line(&[0.0]));
    assert!(catch_unwind(AssertUnwindSafe(|| Tape::record(|| multiply(&x, &x, &mut y, 0, 2)))).is_err());
    copy(&x, &mut y, 0, 1);
    differentiate(|| sum(&product(&x, &y))).unwrap();
    assert_eq!(x.grad().to_vec(), [3.0]);
}

#[test]
fn a_loss_that_the_tape_was_not_the_last_to_write() {
    let writes: [fn(&mut Loss); 5] = [
        |loss| loss.set([], 1.0),
        |loss| loss.view_mut().fill(1.0),
        |loss| total(&line(&[1.0]), loss),
        |loss| drop(Tape::record(|| total(&line(&[1.0]), loss))),
        |loss| *loss = sum(&line(&[1.0])),
    ];
    for write in writes {
        let x = input(&[3.0]);
        let (tape, mut loss) = record(|| sum(&x));
        write(&mut loss);
        assert_refused(tape.backward(&loss), &["field `loss`", "not last written by this tape"]);
    }
}

#[test]
fn a_loss_of_several_cells() {
    let x = input(&[3.0, 4.0]);
    let (tape, y) = record(|| product(&x, &x));
    assert_refused(tape.backward(&y), &["field `product`", "`backward_with`"]);
}

#[test]
fn the_gradient_of_a_field_that_is_unmarked_or_unmet() {
    let (x, unmarked, unmet) = (input(&[3.0]), line(&[2.0]), input(&[1.0]));
    let (tape, loss) = record(|| sum(&product(&x, &unmarked)));
    assert_refused(x.try_grad(), &["field `x`", "no `backward` has met it"]);
    assert_refused(tape.try_grad(&x), &["call `backward` first"]);
    tape.backward(&loss).unwrap();
    assert_refused(unmarked.try_grad(), &["not marked", "`.with_grad()`"]);
    assert_refused(tape.try_grad(&unmarked), &["not marked"]);
    assert_refused(unmet.try_grad(), &["no `backward` has met it"]);
    assert_refused(tape.try_grad(&unmet), &["never met it"]);
    assert_refused(Field::scalar(1).with_grad().try_grad(), &["holds no floats"]);
    let panic = catch_unwind(|| unmet.grad()).unwrap_err();
    assert_eq!(panic.downcast_ref::<String>(), Some(&unmet.try_grad().unwrap_err().to_string()));
}

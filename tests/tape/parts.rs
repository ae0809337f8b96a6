//! Derivatives follow the members of an element, in every layout.

use fieldloom::prelude::*;

use crate::kernels::*;
use crate::support::*;

/// The bodies have kind 7, positions (2, 3) and masses 5.
fn in_each_layout(check: impl Fn(Field<Body, 1>)) {
    let built = |layout| Field::builder([2]).layout(layout).build().unwrap();
    let (_, placed) = Placement::dense([2]).place::<(u16, Body)>().unwrap();
    for mut bodies in [built(Layout::Soa), built(Layout::Aos), placed] {
        bodies.fill(Body { kind: 7, position: dvec2(2.0, 3.0), mass: 5.0 });
        check(bodies.with_grad());
    }
}

fn slopes(x: f64, y: f64, mass: f64) -> Body {
    Body { kind: 0, position: dvec2(x, y), mass }
}

fn moment_of(bodies: &Field<Body, 1>) -> Loss {
    let mut loss = Field::scalar(0.0);
    moment(bodies, &mut loss);
    loss
}

#[test]
fn a_gradient_has_the_layout_of_its_field_and_zeros_for_integers() {
    in_each_layout(|bodies| {
        differentiate(|| moment_of(&bodies)).unwrap();
        assert_eq!(bodies.grad().to_vec(), [slopes(15.0, 10.0, 6.0); 2]);
        assert_eq!(bodies.grad().layout(), bodies.layout());
    });
}

#[test]
fn a_member_passes_its_gradient_to_the_whole() {
    in_each_layout(|bodies| {
        differentiate(|| {
            let (mut y, mass) = (bodies.member(|b| &b.position).member(|p| &p.y), bodies.member(|b| &b.mass));
            square(&mut y);
            sum(&product(&y, &mass))
        })
        .unwrap();
        assert_eq!(bodies.grad().to_vec(), [slopes(0.0, 30.0, 9.0); 2]);
    });
}

#[test]
fn a_member_on_loan_brings_its_derivatives_back() {
    let loans: [fn(&mut Line); 2] = [|mass| square(mass), |mass| *mass = product(mass, mass)];
    for loan in loans {
        in_each_layout(|mut bodies| {
            bodies.set_dual(&Field::filled([2], slopes(1.0, 0.0, 1.0)));
            let (tape, loss) = forward_mode(|| {
                record(|| {
                    bodies.with_member_mut(|b| &b.mass, loan);
                    moment_of(&bodies)
                })
            })
            .unwrap();
            tape.backward(&loss).unwrap();
            assert_eq!(bodies.grad().to_vec(), [slopes(75.0, 50.0, 60.0); 2]);
            assert_eq!(loss.dual().get([]), 2.0 * (75.0 + 60.0));
        });
    }
}

#[test]
fn no_grad_makes_constant_only_the_leaves_that_are_written() {
    let writes: [fn(&mut Field<Body, 1>); 2] = [
        |bodies| set_mass(bodies, 1, 5.0),
        |bodies| bodies.with_member_mut(|b| &b.mass, |m| m.set([1], 5.0)),
    ];
    for write in writes {
        in_each_layout(|mut bodies| {
            differentiate(|| {
                no_grad(|| write(&mut bodies));
                moment_of(&bodies)
            })
            .unwrap();
            assert_eq!(bodies.grad().to_vec(), [slopes(15.0, 10.0, 6.0), slopes(15.0, 10.0, 0.0)]);
        });
    }
}

#[test]
fn integer_members_may_go_to_the_host() {
    in_each_layout(|bodies| {
        differentiate(|| {
            assert_eq!(bodies.member(|b| &b.kind).get([0]), 7);
            moment_of(&bodies)
        })
        .unwrap();
        assert_eq!(bodies.grad().get([0]).mass, 6.0);
    });
}

#[test]
fn the_gradient_of_an_option_has_the_fields_variant() {
    let x = Field::from_vec([2], vec![(1u8, Some(2.0f32)), (1, None)]).unwrap().with_grad();
    let (tape, y) = record(|| x.clone());
    tape.backward_with(&y, &Field::filled([2], (9, Some(4.0)))).unwrap();
    assert_eq!(x.grad().to_vec(), [(0, Some(4.0)), (0, None)]);
}

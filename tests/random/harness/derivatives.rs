//! Compares forward mode with the oracle's tangents, and reverse mode with forward mode.

use fieldloom::prelude::*;

use super::argument::Differentiable;
use super::case::{Arguments, Case, Expected, is_within};
use super::draw::Leaf;
use super::real::Ball;

fn floats(leaves: &[Leaf]) -> Vec<f64> {
    let float = |leaf: &Leaf| if let Leaf::Float(bits) = leaf { Some(f64::from_bits(*bits)) } else { None };
    leaves.iter().filter_map(float).collect()
}

fn balls(leaves: &[Leaf]) -> Vec<Ball> {
    leaves.iter().filter_map(|leaf| if let Leaf::Ball(ball) = leaf { Some(*ball) } else { None }).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len(), "a derivative has as many floats as its field");
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn field<'a>(case: &Case, arguments: &'a mut Arguments, k: usize) -> &'a mut dyn Differentiable {
    case.program.parameters[k].active.unwrap()(&mut *arguments[k])
}

/// The fields that derivatives start from, and those that they end at.
fn ends(case: &Case) -> [Vec<usize>; 2] {
    let parameters = &case.program.parameters;
    let inputs: Vec<_> = (0..parameters.len()).filter(|&k| parameters[k].active.is_some()).collect();
    [inputs.clone(), inputs.into_iter().filter(|&k| parameters[k].written).collect()]
}

/// Whether there are slopes, with bounds so narrow that a wrong one in one cell of a hundred would show.
pub fn is_telling(case: &Case, expected: &Expected) -> bool {
    let [_, outputs] = ends(case);
    let is_narrow = |&k: &usize| {
        let balls = balls(&expected.results[k]);
        let total = |part: fn(&Ball) -> f64| balls.iter().map(part).sum::<f64>();
        total(|ball| ball.tangent_error) <= 1e-3 * (1.0 + total(|ball| ball.tangent.abs()))
    };
    let varies = |&k: &usize| balls(&expected.results[k]).iter().any(|ball| ball.tangent != 0.0);
    outputs.iter().any(varies) && outputs.iter().all(is_narrow)
}

pub fn check(case: &Case, expected: &Expected, device: &Device) -> Result<(), String> {
    let [inputs, outputs] = ends(case);
    let refused = |error: fieldloom::Error| error.to_string();
    let directions: Vec<_> = inputs.iter().map(|&k| case.argument(k, device, 0, true)).collect();

    let mut forward = case.arguments(device);
    for (&k, direction) in inputs.iter().zip(&directions) {
        field(case, &mut forward, k).set_tangents(&**direction);
    }
    let returned = forward_mode(|| case.launch(&mut forward)).map_err(refused)?;
    let values = case.compare(&case.results(&forward, returned), &expected.results);
    values.map_err(|fault| format!("in forward mode, {fault}"))?;

    let (mut reverse, mut returned) = (case.arguments(device), Vec::new());
    inputs.iter().for_each(|&k| field(case, &mut reverse, k).mark());
    let tape = Tape::record(|| returned = case.launch(&mut reverse));

    for k in outputs {
        let (name, balls) = (case.program.parameters[k].name, balls(&expected.results[k]));
        let tangents = floats(&field(case, &mut forward, k).tangents().map_err(refused)?);
        for (n, (&found, ball)) in tangents.iter().zip(&balls).enumerate() {
            if !is_within(found, ball.tangent, ball.tangent_error) {
                return Err(format!("tangent {n} of {name} is {found}, and the oracle has {ball:?}"));
            }
        }
        let weights = case.argument(k, device, 1, true);
        field(case, &mut reverse, k).backward(&tape, &*weights).map_err(refused)?;
        let mut backward = 0.0;
        for (&input, direction) in inputs.iter().zip(&directions) {
            let gradient = field(case, &mut reverse, input).gradient(&tape).map_err(refused)?;
            backward += dot(&floats(&gradient), &floats(&direction.numbers()));
        }
        let weights = floats(&weights.numbers());
        // The last term is for the sums that only reverse mode has, over the uses of one value.
        let slack = |ball: &Ball| 2.0 * ball.tangent_error + 8.0 * f64::from(f32::EPSILON) * ball.mass;
        let bound = balls.iter().zip(&weights).map(|(ball, weight)| slack(ball) * weight.abs()).sum();
        let onward = dot(&tangents, &weights);
        if !is_within(backward, onward, bound) {
            return Err(format!(
                "the slope of {name} is {backward} backward and {onward} ± {bound:.1e} forward"
            ));
        }
    }
    let values = case.compare(&case.results(&reverse, returned), &expected.results);
    values.map_err(|fault| format!("after the tape, {fault}"))
}

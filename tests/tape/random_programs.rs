//! Random sequences of launches and host operations, against finite differences of the same steps on vectors.

use std::array;

use fieldloom::prelude::*;

use crate::kernels::*;
use crate::support::*;

const FIELDS: usize = 4;
const CELLS: usize = 19;

type Values = [[f64; CELLS]; FIELDS];

#[derive(Clone, Copy, Debug)]
enum Action {
    Sine,
    Square,
    Multiply,
    Stir,
    Score,
    Set,
    Fill,
    Swap,
    Clone,
    Fresh,
    /// Squares a member on loan.
    Lend,
    /// The rest are inside `no_grad`.
    CopyConstants,
    StirConstants,
    Detach,
}

/// An action that reads the fields `a` and `b` and writes the field `out`, which is neither.
#[derive(Clone, Copy, Debug)]
struct Step {
    action: Action,
    a: usize,
    b: usize,
    out: usize,
    start: usize,
    end: usize,
    value: f64,
}

fn program(rng: &mut Rng, steps: usize) -> Vec<Step> {
    use Action::*;
    let common = [Sine, Square, Multiply, Stir, Stir, Stir, Score, Score, Set, Swap, Clone];
    let rare = [Fill, Fresh, Lend, CopyConstants, StirConstants, Detach];
    let mut step = || {
        let actions = if rng.below(6) == 0 { &rare[..] } else { &common[..] };
        let (out, start) = (rng.below(FIELDS), rng.below(CELLS));
        let [a, b] = [(); 2].map(|()| (out + 1 + rng.below(FIELDS - 1)) % FIELDS);
        let end = start + rng.below(CELLS - start + 1);
        Step { action: actions[rng.below(actions.len())], a, b, out, start, end, value: rng.uniform() }
    };
    (0..steps).map(|_| step()).collect()
}

/// Runs a program on fields. It reads `input` now and then, so that late steps depend on it too.
fn run(program: &[Step], fields: &mut [Line; FIELDS], input: &Line, loss: &mut Loss) {
    for (k, &Step { action, a, b, out, start, end, value }) in program.iter().enumerate() {
        let (start, end) = (start as i32, end as i32);
        let mut y = std::mem::replace(&mut fields[out], Line::zeros([0]));
        match action {
            Action::Sine => sine(&fields[a], &mut y),
            Action::Square => square(&mut y),
            Action::Multiply => multiply(&fields[a], &fields[b], &mut y, start, end),
            Action::Stir => stir(if k % 3 == 0 { input } else { &fields[a] }, &mut y),
            Action::Score => total(&y, loss),
            Action::Set => y.set([start], value),
            Action::Fill => y.fill(value),
            Action::Swap => std::mem::swap(&mut y, &mut fields[a]),
            Action::Clone => y = fields[a].clone(),
            Action::Fresh => y = Field::zeros_like(&y),
            Action::Lend => y.with_member_mut(|whole| whole, square),
            Action::CopyConstants => no_grad(|| copy(&fields[a], &mut y, start, end)),
            Action::StirConstants => no_grad(|| stir(&fields[a], &mut y)),
            Action::Detach => y = no_grad(|| y.clone()),
        }
        fields[out] = y;
    }
}

/// The loss of a program on arrays. `constants` are what `no_grad` wrote in the first run, which fills them in.
fn model(program: &[Step], mut fields: Values, constants: &mut Vec<f64>) -> f64 {
    let (input, mut loss, mut count) = (fields[0], 0.0, 0);
    let mut constant = |value| {
        count += 1;
        if constants.len() < count {
            constants.push(value);
        }
        constants[count - 1]
    };
    for (k, &Step { action, a: from, b, out, start, end, value }) in program.iter().enumerate() {
        let (a, b, mut y) = (fields[from], fields[b], fields[out]);
        let stirred = |a: [f64; CELLS], y: f64, i: usize| (a[i - 1] + 0.5 * a[i] + y).cos();
        match action {
            Action::Sine => y = a.map(f64::sin),
            Action::Square | Action::Lend => y = y.map(|y| y * y),
            Action::Multiply => (start..end).for_each(|i| y[i] = a[i] * b[i]),
            Action::Stir => {
                (1..CELLS).for_each(|i| y[i] = stirred(if k % 3 == 0 { input } else { a }, y[i], i))
            }
            Action::Score => loss += y.iter().sum::<f64>(),
            Action::Set => y[start] = value,
            Action::Fill => y.fill(value),
            Action::Swap => (fields[from], y) = (y, a),
            Action::Clone => y = a,
            Action::Fresh => y.fill(0.0),
            Action::CopyConstants => (start..end).for_each(|i| y[i] = constant(a[i])),
            Action::StirConstants => (1..CELLS).for_each(|i| y[i] = constant(stirred(a, y[i], i))),
            Action::Detach => y = y.map(&mut constant),
        }
        fields[out] = y;
    }
    loss
}

/// Gradients and Hessian-vector products with respect to the first two fields.
#[derive(Debug, PartialEq)]
struct Derivatives {
    loss: f64,
    slope: f64,
    gradient: Vec<f64>,
    curvature: Vec<f64>,
}

fn derivatives(
    program: &[Step],
    start: &Values,
    direction: &[f64; CELLS],
    limit: Option<usize>,
) -> (Derivatives, usize) {
    let [mut x, w] = [0, 1].map(|k| line(&start[k]).with_grad());
    x.set_dual(&line(direction));
    let (_, mut placed) = Placement::dense([CELLS]).place::<(u8, f64)>().unwrap();
    (0..).zip(start[3]).for_each(|(i, value)| placed.set([i], value));
    let mut loss = Field::scalar(0.0);
    let builder = limit.map_or(Tape::builder(), |bytes| Tape::builder().memory_limit(bytes));
    let record = || {
        builder.record(|| {
            loss.fill(0.0);
            run(program, &mut [x.clone(), w.clone(), line(&start[2]), placed], &x, &mut loss);
        })
    };
    let tape = forward_mode(record).unwrap();
    tape.backward(&loss).unwrap();
    let both = |get: fn(&Line) -> Line| [get(&x).to_vec(), get(&w).to_vec()].concat();
    let (gradient, curvature) = (both(Line::grad), both(|x| x.grad().dual()));
    (Derivatives { loss: loss.get([]), slope: loss.dual().get([]), gradient, curvature }, tape.saved_bytes())
}

fn check(seed: u32, steps: usize, limit: usize) -> usize {
    let mut rng = Rng::new(seed, steps as u32);
    let program = program(&mut rng, steps);
    let start: Values = array::from_fn(|_| array::from_fn(|_| 0.9 * rng.uniform::<f64>()));
    let direction = array::from_fn(|_| rng.uniform::<f64>() - 0.5);
    let (found, saved) = derivatives(&program, &start, &direction, None);

    let mut constants = Vec::new();
    let mut loss = |position: usize, step: f64, along: f64| {
        let mut moved = start;
        moved[position / CELLS][position % CELLS] += step;
        (0..CELLS).for_each(|i| moved[0][i] += along * direction[i]);
        model(&program, moved, &mut constants)
    };
    let assert_near = |what: &str, found: f64, expected: f64, tolerance: f64| {
        let is_near = (found - expected).abs() <= tolerance * (1.0 + expected.abs());
        assert!(is_near, "seed {seed}: the {what} is {found}, not {expected}, for {program:?}");
    };
    assert_near("loss", found.loss, loss(0, 0.0, 0.0), 1e-10);
    assert_near("slope", found.slope, central(1e-4, |h| loss(0, 0.0, h)), 1e-6);
    for at in 0..2 * CELLS {
        assert_near("gradient", found.gradient[at], central(1e-4, |h| loss(at, h, 0.0)), 1e-6);
        let curvature = central(5e-4, |h| central(5e-4, |k| loss(at, h, k)));
        assert_near("curvature", found.curvature[at], curvature, 1e-4);
    }

    let (limited, within) = derivatives(&program, &start, &direction, Some(limit));
    assert!(within <= limit);
    assert_eq!(limited, found, "seed {seed}");
    saved
}

/// The five-point difference at zero.
fn central(h: f64, mut f: impl FnMut(f64) -> f64) -> f64 {
    (8.0 * (f(h) - f(-h)) - (f(2.0 * h) - f(-2.0 * h))) / (12.0 * h)
}

#[test]
fn short_programs() {
    for seed in 0..60 {
        check(seed, 25, 1 << 20);
    }
}

#[test]
fn long_programs_that_need_checkpoints() {
    for seed in 0..10 {
        let limit = 30_000;
        assert!(check(seed, 300, limit) > limit, "seed {seed} needs no checkpoints");
    }
}

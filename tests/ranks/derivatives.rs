use fieldloom::Error;
use fieldloom::distributed::Domain;
use fieldloom::prelude::*;

use crate::{assert_fails, assert_panics, stored};

type Grid = Field<f64, 2>;
type Number = Field<f64, 0>;

#[kernel(grad, dual)]
fn step(u: &Grid, k: &Number, next: &mut Grid) {
    for [i, j] in u.interior(1) {
        next[[i, j]] =
            0.5 * u[[i, j]] + k[[]] * u[[i - 1, j - 1]] * u[[i + 1, j]] - 0.2 * u[[i, j + 1]] + 0.3;
    }
}

#[kernel(grad, dual)]
fn weigh(u: &Grid, scale: &Number, total: &mut Number) {
    for [i, j] in u.indices() {
        total[[]] += scale[[]] * u[[i, j]] * u[[i, j]] * (1 + i + j) as f64 / 500.0;
    }
}

#[kernel(grad, dual)]
fn highest(u: &Grid, most: &mut Number) {
    for p in u.indices() {
        most[[]].atomic_max(u[p]);
    }
}

#[kernel(grad, dual)]
fn add_product(a: &Number, b: &Number, total: &mut Number) {
    total[[]] += a[[]] * b[[]];
}

fn domain() -> Domain<2> {
    Domain::builder([7, 11]).periodic([true, false]).build().unwrap()
}

fn noise(domain: &Domain<2>, seed: u64) -> Grid {
    domain.from_fn(|[i, j]| Rng::new(seed, ivec2(i, j)).uniform())
}

fn evolve(domain: &Domain<2>, start: &Grid, k: &Number, steps: usize) -> Grid {
    let (mut u, mut next) = (start.clone(), domain.zeros());
    for _ in 0..steps {
        domain.overlap(&mut u, |u| step(u, k, &mut next));
        std::mem::swap(&mut u, &mut next);
    }
    u
}

/// It uses a sum and a maximum both in later local work and in the loss itself, and the parameter likewise.
fn loss(domain: &Domain<2>, start: &Grid, k: &Number, steps: usize) -> Number {
    let (k, [mut norm, mut most, mut loss]) = (domain.share(k), [0.0; 3].map(Field::scalar));
    let u = evolve(domain, start, &k, steps);
    weigh(&u, &k, &mut norm);
    domain.sum_field(&mut norm);
    highest(&evolve(domain, start, &k, 1), &mut most);
    domain.max_field(&mut most);
    weigh(&evolve(domain, &u, &norm, 2), &most, &mut loss);
    domain.sum_field(&mut loss);
    add_product(&k, &most, &mut loss);
    loss
}

fn recorded(builder: fieldloom::TapeBuilder, work: impl FnOnce() -> Number) -> Result<(), Error> {
    let mut loss = None;
    builder.record(|| loss = Some(work())).backward(&loss.unwrap())
}

fn dot(domain: &Domain<2>, a: &Grid, b: &Grid) -> f64 {
    domain.sum(stored(a).into_iter().filter(|&p| domain.owns(p)).map(|p| a.get(p) * b.get(p)).sum::<f64>())
}

const H: f64 = 1e-5;

fn moved(domain: &Domain<2>, from: &Grid, along: &Grid, by: f64) -> Grid {
    domain.from_fn(|p| from.get(p) + by * along.get(p))
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!(
        expected.abs() > 1e-4 && (found - expected).abs() < 1e-7 * expected.abs().max(0.1),
        "{found} is not {expected}"
    );
}

pub fn all_derivatives_agree_with_finite_differences() {
    let domain = &domain();
    let (start, along) = (noise(domain, 1), noise(domain, 2));
    let at = |by: f64, k: f64| (moved(domain, &start, &along, by).with_grad(), Field::scalar(k).with_grad());
    let value = |(u, k): (Grid, Number)| loss(domain, &u, &k, 3).get([]);
    let slopes = |(u, k): &(Grid, Number)| {
        recorded(Tape::builder(), || loss(domain, u, k, 3)).unwrap();
        no_grad(|| [dot(domain, &u.grad(), &along), k.grad().get([])])
    };
    let by_start = (value(at(H, 0.4)) - value(at(-H, 0.4))) / (2.0 * H);
    let by_k = (value(at(0.0, 0.4 + H)) - value(at(0.0, 0.4 - H))) / (2.0 * H);
    let found = slopes(&at(0.0, 0.4));
    assert_near(found[0], by_start);
    assert_near(found[1], by_k);
    assert_eq!(domain.min(found[1]), domain.max(found[1]));

    let mut inputs = at(0.0, 0.4);
    inputs.0.set_dual(&along);
    assert_near(forward_mode(|| loss(domain, &inputs.0, &inputs.1, 3)).unwrap().dual().get([]), by_start);
    forward_mode(|| slopes(&inputs)).unwrap();
    let (above, below) = (slopes(&at(H, 0.4)), slopes(&at(-H, 0.4)));
    assert_near(dot(domain, &inputs.0.grad().dual(), &along), (above[0] - below[0]) / (2.0 * H));
    assert_near(inputs.1.grad().dual().get([]), (above[1] - below[1]) / (2.0 * H));

    // A seed counts each cell once, though its halo is filled.
    let ((u, _), k, mut seed, mut out) = (at(0.0, 0.4), Field::scalar(0.4), noise(domain, 3), domain.zeros());
    domain.exchange(&mut seed);
    let tape = Tape::record(|| {
        out = evolve(domain, &u, &k, 2);
        domain.exchange(&mut out);
    });
    tape.backward_with(&out, &seed).unwrap();
    let weighed = |by| dot(domain, &evolve(domain, &at(by, 0.4).0, &k, 2), &seed);
    assert_near(dot(domain, &u.grad(), &along), (weighed(H) - weighed(-H)) / (2.0 * H));
}

/// Only the first rank has a marked field or tangents, and only the last adds to the loss.
pub fn ranks_may_differ_in_what_is_tracked() {
    let domain = &domain();
    let (is_first, is_last, k) =
        (domain.rank() == 0, domain.rank() + 1 == domain.ranks(), Field::scalar(0.4));
    let loss = |start: &Grid| {
        let (u, mut loss) = (evolve(domain, start, &k, 4), Field::scalar(0.0));
        if is_last {
            weigh(&u, &Field::scalar(50.0), &mut loss);
        }
        domain.sum_field(&mut loss);
        loss
    };
    let (mut start, along) = (noise(domain, 1), if is_first { noise(domain, 2) } else { domain.zeros() });
    let expected = [H, -H].map(|by| loss(&moved(domain, &start, &along, by)).get([]));
    if is_first {
        start = start.with_grad();
        start.set_dual(&along);
    }
    recorded(Tape::builder(), || loss(&start)).unwrap();
    let gradient = if is_first { start.grad() } else { domain.zeros() };
    assert_near(dot(domain, &gradient, &along), (expected[0] - expected[1]) / (2.0 * H));
    assert_near(
        forward_mode(|| loss(&start)).unwrap().dual().get([]),
        (expected[0] - expected[1]) / (2.0 * H),
    );

    // Inside `no_grad`, a halo becomes constant and the own cells do not.
    let (ones, one) = (domain.from_fn(|_| 1.0).with_grad(), Field::scalar(1.0));
    let mut out = domain.zeros();
    let tape = Tape::record(|| {
        let mut u = ones.clone();
        domain.exchange(&mut u);
        no_grad(|| domain.exchange(&mut u));
        step(&u, &one, &mut out);
    });
    tape.backward_with(&out, &domain.from_fn(|_| 1.0)).unwrap();
    let is_inner = |i: i32, j: i32| f64::from(u8::from(domain.owns([i, j]) && (1..10).contains(&j)));
    for [i, j] in stored(&ones).into_iter().filter(|&p| domain.owns(p)) {
        let expected =
            0.5 * is_inner(i, j) + is_inner(i + 1, j + 1) + is_inner(i - 1, j) - 0.2 * is_inner(i, j - 1);
        assert!((ones.grad().get([i, j]) - expected).abs() < 1e-12, "at {i}, {j}");
    }
}

pub fn ranks_may_differ_in_their_memory_limits() {
    let domain = &Domain::builder([40, 24]).build().unwrap();
    let (start, k) = (noise(domain, 1).with_grad(), Field::scalar(0.1).with_grad());
    let (bytes, is_first) = (8 * start.len(), domain.rank() == 0);
    let gradients = |limit: Option<usize>| {
        let mut result = None;
        let builder = limit.map_or(Tape::builder(), |limit| Tape::builder().memory_limit(limit));
        let tape = builder.record(|| result = Some(loss(domain, &start, &k, 40)));
        tape.backward(&result.unwrap()).map(|()| (start.grad(), k.grad(), tape.saved_bytes()))
    };
    let full = gradients(None).unwrap();
    // A GPU accumulates in any order, so there even two runs without a limit differ by rounding.
    let rounding = if ["cuda", "wgpu"].iter().any(|gpu| start.device().to_string().starts_with(gpu)) {
        1e-13
    } else {
        0.0
    };
    let assert_same = |found: &(Grid, Number, usize)| {
        let [found, expected] = [found, &full].map(|all| [all.0.to_vec(), all.1.to_vec()].concat());
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= rounding * b.abs().max(1.0)));
    };
    for limit in [Some((28 + domain.rank()) * bytes), is_first.then_some(26 * bytes)] {
        let limited = gradients(limit).unwrap();
        assert_same(&limited);
        assert!(limit.is_none() || limited.2 < full.2, "{} of {} bytes", limited.2, full.2);
    }
    for copies in [0, 4, 8, 12, 16] {
        let outcome = gradients(is_first.then_some(copies * bytes));
        assert_eq!(domain.min(u8::from(outcome.is_ok())), domain.max(u8::from(outcome.is_ok())));
        match outcome {
            Ok(limited) if copies > 0 => assert_same(&limited),
            failure => assert_fails(failure, "memory limit"),
        }
    }
}

#[kernel(grad)]
fn halve(u: &mut Grid) {
    for p in u.indices() {
        u[p] *= 0.5;
    }
}

/// Only the first rank meets a kernel without `dual`, halfway back.
pub fn a_failure_on_the_way_back_reaches_every_rank() {
    let domain = &domain();
    let (start, k, mut seed, mut out) =
        (noise(domain, 1).with_grad(), Field::scalar(0.4), noise(domain, 2), domain.zeros());
    seed.set_dual(&noise(domain, 3));
    let backward = || {
        let tape = Tape::record(|| {
            out = evolve(domain, &start, &k, 2);
            if domain.rank() == 0 {
                halve(&mut out);
            }
            out = evolve(domain, &out, &k, 2);
        });
        tape.backward_with(&out, &seed)
    };
    assert_fails(forward_mode(backward).unwrap(), "kernel `halve`, which lacks `dual`");
}

pub fn a_gradient_that_would_depend_on_the_ranks_is_refused() {
    let domain = &domain();
    let (mut start, fixed) = (noise(domain, 1).with_grad(), Field::scalar(0.4));
    let k = Field::builder([]).name("k").needs_grad().build().unwrap();
    let local = |start: &Grid, k: &Number, steps| {
        let mut total = Field::scalar(0.0);
        weigh(&evolve(domain, start, k, steps), &fixed, &mut total);
        total
    };
    let summed = |mut total: Number| {
        domain.sum_field(&mut total);
        total
    };
    let refuses = |work: &dyn Fn() -> Number, words| assert_fails(recorded(Tape::builder(), work), words);
    refuses(
        &|| summed(local(&start, &k, 1)),
        "`step` uses field `k` whose gradient is wanted and that belongs to no domain",
    );
    refuses(&|| local(&start, &fixed, 1), "is only one rank's part of a loss");
    refuses(&|| domain.share(&summed(local(&start, &fixed, 1))), "would count once for each rank");
    let leaks = || {
        let total = local(&start, &fixed, 1);
        if domain.rank() + 1 == domain.ranks() {
            total.get([]);
        }
        summed(total)
    };
    refuses(&leaks, "takes tracked data");
    if domain.ranks() > 1 {
        let own = Field::scalar(domain.rank() as f64);
        let scaled = || {
            let mut loss = Field::scalar(0.0);
            add_product(&summed(local(&start, &fixed, 1)), &own, &mut loss);
            loss
        };
        refuses(&scaled, "needs the same loss on every rank");
    } else {
        assert_panics(|| domain.share(&start), "not a field of a domain");
    }

    domain.exchange(&mut start);
    let stale = || {
        let (mut next, mut total) = (domain.zeros(), Field::scalar(0.0));
        step(&start, &fixed, &mut next);
        weigh(&next, &fixed, &mut total);
        summed(total)
    };
    recorded(Tape::builder(), stale).unwrap();
    assert_fails(start.try_grad(), "call `exchange` inside the recording");
}

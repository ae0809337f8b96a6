use fieldloom::distributed::Domain;
use fieldloom::math::sample_clamped;
use fieldloom::picture::{ColorMap, Picture};
use fieldloom::prelude::*;
use fieldloom::solve::ConjugateGradient;

use crate::{assert_fails, assert_panics, stored};

#[kernel]
fn ask(u: &Field<f32, 2>, answers: &mut Field<[f32; 5], 2>) -> i32 {
    for [i, j] in u.indices() {
        let size = 1000 * u.len() as i32 + 10 * u.extent(0) - u.extent(1);
        let beside = u.contains([i - 1, j]) as i32 + 2 * u.contains([i, j + 1]) as i32;
        let between = sample_clamped(u, vec2(i as f32 - 0.5, j as f32));
        answers[[i, j]] = [size as f32, beside as f32, between, 0.0, 0.0];
    }
    for p in u.interior(2) {
        answers[p][3] += 1.0;
    }
    for i in u.range(0) {
        for j in u.range(1) {
            answers[[i, j]][4] += 1.0;
        }
    }
    let mut stored = 0;
    for _ in u.interior(-1) {
        stored += 1;
    }
    stored
}

pub fn kernels_see_the_whole_grid() {
    for is_periodic in [false, true] {
        let domain = Domain::builder([7, 11]).periodic([false, is_periodic]).build().unwrap();
        let (mut u, mut answers) = (domain.from_fn(|[i, _]| i as f32), domain.zeros());
        domain.exchange(&mut u);
        assert_eq!(ask(&u.clone(), &mut answers), u.len() as i32);
        for [i, j] in stored(&answers) {
            let (beside, is_inner) =
                (i32::from(i > 0) + 2 * i32::from(j < 10 || is_periodic), (2..9).contains(&j) || is_periodic);
            let inner = f32::from(u8::from(is_inner && (2..5).contains(&i)));
            let expected = [77_059.0, beside as f32, (i as f32 - 0.5).max(0.0), inner, 1.0];
            assert_eq!(
                answers.get([i, j]),
                if domain.owns([i, j]) { expected } else { [0.0; 5] },
                "at {i}, {j}"
            );
            assert_eq!(u.range(0).contains(&i) && u.range(1).contains(&j), domain.owns([i, j]));
        }
        assert_eq!(
            (u.extent(1), u.contains([6, 10]), u.contains([7, 0]), u.contains([0, 11])),
            (11, true, false, is_periodic)
        );
    }
    // The same program serves an ordinary field afterwards.
    let (plain, mut answers) = (Field::zeros([5, 6]), Field::zeros([5, 6]));
    assert_eq!((ask(&plain, &mut answers), answers.get([2, 2])), (7 * 8, [30_044.0, 3.0, 0.0, 1.0, 1.0]));
}

pub fn expressions_work_cell_by_cell() {
    let domain = Domain::builder([7, 11]).periodic([true; 2]).build().unwrap();
    let mut u = domain.from_fn(|[i, j]| (i + j) as f32);
    domain.exchange(&mut u);
    let mut twice = (&u + &u).eval();
    twice += &Field::scalar(1.0f32);
    domain.exchange(&mut twice);
    assert_eq!(domain.sum(twice.owned().sum()), 77.0 * 17.0);
    assert_eq!(twice.owned().offset(), [u.range(0).start, u.range(1).start]);
    assert_fails(
        twice.try_assign(Field::<f32, 2>::zeros(u.shape())),
        "only with scalars and with fields of the same domain",
    );
    assert_fails(
        Field::zeros(u.shape()).try_assign(&u),
        "only with scalars and with fields of the same domain",
    );
}

pub fn what_would_mistake_a_part_for_the_whole_refuses() {
    let domain = Domain::builder([7, 11]).build().unwrap();
    let (mut u, cellwise, whole) =
        (domain.zeros::<f32>(), "that work cell by cell", "one rank's part and a halo");
    assert_panics(|| u.sum(), cellwise);
    assert_panics(|| (&u + &u).max(), cellwise);
    assert_panics(|| u.t().shape(), cellwise);
    assert_panics(|| u.cumsum(0).shape(), cellwise);
    assert_panics(|| u.reshape([u.len()]).shape(), cellwise);
    assert_panics(|| matmul(&u, &u).shape(), cellwise);
    assert_fails(u.slice_axis_mut(0, 0..1).try_assign(1.0), cellwise);
    let folder = tempfile::tempdir().unwrap();
    assert_fails(u.save_npy(folder.path().join("u.npy")), whole);
    assert_fails(u.save_image(folder.path().join("u.png")), whole);
    assert_panics(|| Picture::from_scalars(&u, ColorMap::Magma, 0.0..1.0), whole);
    assert_fails(check_gradient(&u, |_| Field::scalar(0.0f32)), whole);
    assert_fails(ConjugateGradient::new(&u.clone(), |_, _| {}).solve(&mut u), whole);
    assert_fails(domain.field::<f32>().offset([50, 50]).build(), "a domain sets the offset");
    assert_fails(domain.field::<f32>().layout(Layout::sparse([4; 2])).build(), "is not split over ranks");
    let mut sparse = Field::<f32, 2>::builder([8; 2]).layout(Layout::sparse([4; 2])).build().unwrap();
    assert_panics(|| domain.sum_field(&mut sparse), "does not take a sparse field");
    assert_panics(|| domain.share(&sparse), "does not take a sparse field");
    assert_panics(|| domain.sum_field(&mut u), "not a field of a domain");
    assert_panics(|| domain.exchange(&mut u.owned()), "does not belong to domain");
    let wider = Domain::builder([7, 11]).halo(2).split(domain.split()).build().unwrap();
    assert_panics(|| wider.exchange(&mut u), "does not belong to domain");
}

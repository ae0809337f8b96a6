//! One set of kernels, over fields in every layout.

use std::array;
use std::cell::RefCell;

use fieldloom::prelude::*;

use crate::support::{LARGE, Target, assert_faults, each_device, indices, same_on_any_pool, scrambled};

#[derive(Clone, Copy, Debug)]
enum Kind {
    Alone(Layout),
    /// Between two other fields.
    Placed,
}

/// Makes fields in one layout, and keeps a test for the neighbours of those that have any.
struct Maker<'a> {
    on: &'a Target,
    kind: Kind,
    /// How far the order of the axes is rotated from row-major.
    turn: usize,
    neighbours: RefCell<Vec<Box<dyn Fn() -> bool>>>,
}

impl Maker<'_> {
    fn field<T: Element, const N: usize>(
        &self,
        offset: [i32; N],
        shape: [usize; N],
        cell: impl Fn([i32; N]) -> T,
    ) -> Field<T, N> {
        let (axes, device) = (array::from_fn(|k| (k + self.turn) % N), &self.on.device);
        let mut field = match self.kind {
            Kind::Alone(layout) => {
                Field::builder(shape).offset(offset).axes(axes).layout(layout).device(device).build().unwrap()
            }
            Kind::Placed => {
                let placement = Placement::dense(shape).offset(offset).axes(axes).device(device);
                let (mut before, field, mut after) = placement.place::<(u8, T, u8)>().unwrap();
                before.fill(0xa5);
                after.fill(0xa5);
                let intact = move || before.to_vec().iter().chain(&after.to_vec()).all(|&byte| byte == 0xa5);
                self.neighbours.borrow_mut().push(Box::new(intact));
                field
            }
        };
        indices(offset, shape).for_each(|index| field.set(index, cell(index)));
        field
    }
}

fn each_layout_on(on: &Target, rank: usize, check: &dyn Fn(&Maker)) {
    for kind in [Kind::Alone(Layout::Soa), Kind::Alone(Layout::Aos), Kind::Placed] {
        for turn in 0..rank.max(1) {
            // Shown only if the test fails.
            println!("{kind:?}, axes turned by {turn}");
            let maker = Maker { on, kind, turn, neighbours: RefCell::default() };
            check(&maker);
            assert!(maker.neighbours.take().iter().all(|intact| intact()), "a neighbour was written");
        }
    }
}

fn each_layout(rank: usize, check: impl Fn(&Maker)) {
    each_device(|on| each_layout_on(on, rank, &check));
}

type Mixed = (i32, i16, Vec3, u8, f64, bool);

fn mixed<const N: usize>(index: [i32; N]) -> Mixed {
    let n = scrambled(index.iter().fold(0, |n, k| 131 * n + k), 1000);
    (n, -n as i16, vec3(n as f32, 1.0, -n as f32), (n % 200) as u8, f64::from(n) / 4.0, n % 3 == 0)
}

#[kernel]
fn advance<const N: usize>(from: &Field<Mixed, N>, to: &mut Field<Mixed, N>) {
    for p in to.indices() {
        let m = from[p];
        to[p].0 += m.1 as i32;
        to[p].2 += m.2 * 2.0;
        to[p].3 += 1;
        if m.5 {
            to[p].1 = to[p].1 * 2 + m.3 as i16;
            to[p].4 -= m.4 * 3.0;
        }
        to[p].5 = !to[p].5;
        to[p].2[m.0 % 3] = 0.5;
    }
}

fn check_advance<const N: usize>(offset: [i32; N], shape: [usize; N]) {
    let advanced = |m: Mixed| {
        let (small, wide) = if m.5 { (m.1 * 2 + i16::from(m.3), -2.0 * m.4) } else { (m.1, m.4) };
        let mut v = m.2 * 3.0;
        v[m.0 as usize % 3] = 0.5;
        (0, small, v, m.3 + 1, wide, !m.5)
    };
    let expected: Vec<_> = indices(offset, shape).map(mixed).map(advanced).collect();
    each_layout(N, |make| {
        let mut to = make.field(offset, shape, mixed);
        advance(&make.field(offset, shape, mixed), &mut to);
        assert!(to.to_vec() == expected, "shape {shape:?}");
    });
}

#[test]
fn members_of_an_own_cell_are_read_and_written_at_every_rank() {
    check_advance([], []);
    for n in [0, 1, 33, LARGE / 4] {
        check_advance([-7], [n]);
    }
    check_advance([2, -1, -40], [3, 4, 70]);
    check_advance([0; 3], [3, 0, 5]);
    check_advance([0; 3], [5, 1, 1]);
}

const OFFSET: [i32; 2] = [-3, -50];
const SHAPE: [usize; 2] = [7, 101];

fn number([i, j]: [i32; 2]) -> i32 {
    scrambled(1000 * i + j, 1000)
}

fn position([i, j]: [i32; 2]) -> usize {
    (i - OFFSET[0]) as usize * SHAPE[1] + (j - OFFSET[1]) as usize
}

fn anywhere(k: i32) -> IVec2 {
    ivec2(OFFSET[0] + scrambled(k, 7), OFFSET[1] + scrambled(-k, 101))
}

#[kernel]
fn stencil(u: &Field<i32, 2>, out: &mut Field<i32, 2>) {
    for [i, j] in u.interior(1) {
        out[[i, j]] = u[[i - 1, j]] + 2 * u[[i, j + 1]] + 3 * u[[i, -50]];
    }
}

#[kernel]
fn sum_of_list(list: &[Field<i32, 2>]) -> i32 {
    let mut sum = 0;
    for p in list[0].indices() {
        sum += list[0][p] * list[1][p];
    }
    sum
}

#[test]
fn a_short_body_reads_any_mixture_of_layouts() {
    let inside = |[i, j]: [i32; 2]| (-2..3).contains(&i) && (-49..50).contains(&j);
    let value = |[i, j]: [i32; 2]| number([i - 1, j]) + 2 * number([i, j + 1]) + 3 * number([i, -50]);
    let expected: Vec<_> = indices(OFFSET, SHAPE).map(|p| if inside(p) { value(p) } else { 0 }).collect();
    each_layout(2, |make| {
        let plain =
            Maker { kind: Kind::Alone(Layout::Soa), turn: 0, neighbours: RefCell::default(), ..*make };
        for (from, to) in [(make, make), (make, &plain), (&plain, make)] {
            let (u, mut out) = (from.field(OFFSET, SHAPE, number), to.field(OFFSET, SHAPE, |_| 0));
            stencil(&u, &mut out);
            assert_eq!(out.to_vec(), expected);
            let products = indices(OFFSET, SHAPE).map(|p| number(p) * expected[position(p)]);
            assert_eq!(sum_of_list(&[u, out]), products.sum::<i32>());
        }
    });
}

#[kernel]
fn shuffle(
    at: &Field<IVec2, 1>,
    from: &Field<Mixed, 2>,
    got: &mut Field<Mixed, 1>,
    to: &mut Field<Mixed, 2>,
) {
    for k in at.indices() {
        let m = from[at[k]];
        got[k] = m;
        to[at[k]] = m;
    }
}

#[test]
fn gathers_and_scatters_reach_the_same_cells() {
    // The first picks are a run along each axis in turn, which lanes may take a shorter way to.
    let pick = |k: i32| match k {
        0..64 => ivec2(1, k - 20),
        64..96 => ivec2(k % 7 - 3, k / 7),
        _ => anywhere(k),
    };
    let mut expected = vec![Mixed::ZERO; 707];
    (0..300).for_each(|k| expected[position(pick(k).into())] = mixed(pick(k).into()));
    each_layout(2, |make| {
        let (at, from) = (make.field([0], [300], |[k]| pick(k)), make.field(OFFSET, SHAPE, mixed));
        let mut got = make.field([0], [300], |_| Mixed::ZERO);
        let mut to = make.field(OFFSET, SHAPE, |_| Mixed::ZERO);
        shuffle(&at, &from, &mut got, &mut to);
        assert!(got.to_vec().into_iter().eq((0..300).map(|k| mixed(pick(k).into()))));
        assert!(to.to_vec() == expected);
    });
}

#[kernel]
fn deposit(
    at: &Field<IVec2, 1>,
    mixed: &mut Field<Mixed, 2>,
    sums: &mut Field<Vec3, 2>,
    counts: &mut Field<i32, 2>,
    tickets: &mut Field<(u8, i32), 2>,
) -> i64 {
    let mut drawn = 0;
    for k in at.indices() {
        let p = at[k];
        mixed[p].0.atomic_max(k);
        mixed[p].1 += 1;
        mixed[p].4 -= 0.5;
        sums[p] += vec3(1.0, 2.0, 3.0);
        counts[p] += 1;
        drawn += tickets[p].1.fetch_add(1) as i64;
    }
    drawn
}

#[test]
fn few_and_many_updates_all_arrive() {
    for n in [300, LARGE] {
        let (mut hits, mut latest) = (vec![0; 707], vec![0; 707]);
        for k in 0..n as i32 {
            hits[position(anywhere(k).into())] += 1;
            latest[position(anywhere(k).into())] = k;
        }
        let deposited = |p| {
            let (m, hits) = (mixed(p), hits[position(p)]);
            (m.0.max(latest[position(p)]), m.1 + hits as i16, m.2, m.3, m.4 - 0.5 * f64::from(hits), m.5)
        };
        each_layout(2, |make| {
            let at = make.field([0], [n], |[k]| anywhere(k));
            let (mut all, mut sums) =
                (make.field(OFFSET, SHAPE, mixed), make.field(OFFSET, SHAPE, |_| Vec3::ONE));
            let (mut counts, mut tickets) =
                (make.field(OFFSET, SHAPE, |_| 0), make.field(OFFSET, SHAPE, |_| (9, 0)));
            let drawn = deposit(&at, &mut all, &mut sums, &mut counts, &mut tickets);
            assert_eq!(drawn, hits.iter().map(|&hits| i64::from(hits * (hits - 1) / 2)).sum());
            assert!(all.to_vec().into_iter().eq(indices(OFFSET, SHAPE).map(deposited)));
            assert!(sums.to_vec().into_iter().eq(hits.iter().map(|&n| vec3(1.0, 2.0, 3.0) * n as f32 + 1.0)));
            assert!(tickets.to_vec().into_iter().eq(hits.iter().map(|&hits| (9, hits))));
            assert_eq!(counts.to_vec(), hits);
        });
    }
}

/// Reads one row while it accumulates into runs of another, and likewise into a whole field.
#[kernel]
fn smear(rows: &mut Field<i32, 2>, whole: &mut Field<i32, 2>, t: i32, times: i32) {
    for [k, j] in ndrange([0..times, -50..50]) {
        rows[[t + 1, j + 1]] += rows[[t, j]];
        whole[[k % 7 - 3, j + 1]] += j;
    }
}

#[test]
fn runs_and_slices_accumulate() {
    each_layout(2, |make| {
        for times in [1, 700] {
            let (mut rows, mut whole) =
                (make.field(OFFSET, SHAPE, number), make.field(OFFSET, SHAPE, number));
            smear(&mut rows, &mut whole, 1, times);
            let row = |[i, j]: [i32; 2]| if i == 2 && j > -50 { times * number([1, j - 1]) } else { 0 };
            assert!(rows.to_vec().into_iter().eq(indices(OFFSET, SHAPE).map(|p| number(p) + row(p))));
            let visits = |i| (0..times).filter(|k| k % 7 - 3 == i).count() as i32;
            let added = |[i, j]: [i32; 2]| if j > -50 { visits(i) * (j - 1) } else { 0 };
            assert!(whole.to_vec().into_iter().eq(indices(OFFSET, SHAPE).map(|p| number(p) + added(p))));
        }
    });
}

#[kernel]
fn add_lane_count(x: &mut Field<i32, 1>) {
    for i in x.indices() {
        x[i] += fieldloom::__private::lane_count();
    }
}

#[test]
fn siblings_run_on_lanes_from_two_threads() {
    each_device(|on| {
        let mut alone = on.zeros([1]);
        add_lane_count(&mut alone);
        let (x, y) = same_on_any_pool(|| {
            let (mut x, mut y) = Placement::dense([5003]).device(&on.device).place::<(i32, i32)>().unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| (0..20).for_each(|_| add_lane_count(&mut x)));
                (0..30).for_each(|_| add_lane_count(&mut y));
            });
            (x, y)
        });
        assert_eq!(
            (x.to_vec(), y.to_vec()),
            (vec![20 * alone.get([0]); 5003], vec![30 * alone.get([0]); 5003])
        );
    });
}

#[test]
fn a_member_is_a_kernels_argument() {
    each_layout(2, |make| {
        let (from, mut to) =
            (make.field(OFFSET, SHAPE, |p| (7u8, number(p))), make.field(OFFSET, SHAPE, mixed));
        to.with_member_mut(|m| &m.0, |out| stencil(&from.member(|pair| &pair.1), out));
        let (mut expected, edge) = (mixed([0, 9]), [3, 9]);
        expected.0 = number([-1, 9]) + 2 * number([0, 10]) + 3 * number([0, -50]);
        assert_eq!((to.get([0, 9]), to.get(edge)), (expected, mixed(edge)));
    });
}

#[kernel]
fn collide(particles: &mut Field<(u8, Vec2), 2>) {
    for k in 0..10 {
        particles[[k % 7 - 3, 20]].1.y = k as f32;
    }
}

#[kernel]
fn shift_rows(particles: &mut Field<(u8, Vec2), 2>, from: i32, to: i32) {
    for j in -49..50 {
        particles[[to, j]].1.x = particles[[from, j - 1]].1.x;
    }
}

#[test]
fn races_name_the_member_the_cell_and_both_iterations() {
    each_layout_on(&Target::checked(), 2, &|make| {
        let mut particles = make.field(OFFSET, SHAPE, |_| (0, Vec2::ZERO));
        let race = "race on cell [-3, 20] of field `particles.1.y`: iteration 0 writes";
        assert_faults(&[race, "iteration 7 stores a different value"], || collide(&mut particles));
        assert_faults(&["could race on field `particles.1.x`"], || shift_rows(&mut particles, 1, 1));
    });
}

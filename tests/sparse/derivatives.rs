//! Derivatives through sparse fields, against finite differences of plain Rust.

use fieldloom::prelude::*;

type Grid = Field<DVec2, 2>;
type Line = Field<f64, 1>;
type Loss = Field<f64, 0>;

const SIDE: usize = 40;
const STEPS: usize = 6;

fn line(cells: &[f64]) -> Line {
    Field::from_vec([cells.len()], cells.to_vec()).unwrap()
}

fn differentiate(work: impl FnOnce() -> Loss) -> Result<(), fieldloom::Error> {
    let mut loss = None;
    Tape::record(|| loss = Some(work())).backward(&loss.unwrap())
}

fn grid(layout: Layout) -> Grid {
    Grid::builder([SIDE; 2]).offset([-8, -8]).layout(layout).pool(200).build().unwrap()
}

/// Spreads points, changes the cells in place, and moves the points: all in one launch, which clears the grid first.
#[kernel(grad, dual, sparse)]
fn step(x: &mut Line, grid: &mut Grid) {
    for p in grid.indices() {
        grid[p] = DVec2::ZERO;
    }
    for k in x.indices() {
        let base = x[k].floor();
        for n in ndrange([0..2, 0..2]) {
            grid[ivec2(base as i32, k % 3) + n] += dvec2(x[k] - base, 1.0) * (1 + n.x + 2 * n.y) as f64;
        }
    }
    for p in grid.indices() {
        grid[p].x = grid[p].x * grid[p].x / (1.0 + grid[p].y);
    }
    for k in x.indices() {
        let p = ivec2(x[k].floor() as i32, k % 3);
        x[k] += 1.7 + 0.1 * (grid[p].x + grid[p + ivec2(5, 0)].x).sin();
    }
}

fn plain_steps(mut x: Vec<f64>) -> f64 {
    for _ in 0..STEPS {
        let mut grid = [[[0.0; 2]; SIDE]; SIDE];
        let cell = |x: f64, k: usize| ((x.floor() + 8.0) as usize, k % 3);
        for (k, &x) in x.iter().enumerate() {
            for (a, b) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let (node, weight) = (&mut grid[cell(x, k).0 + a][cell(x, k).1 + b], (1 + a + 2 * b) as f64);
                *node = [node[0] + (x - x.floor()) * weight, node[1] + weight];
            }
        }
        let value = |i: usize, j: usize| grid[i][j][0].powi(2) / (1.0 + grid[i][j][1]);
        for (k, x) in x.iter_mut().enumerate() {
            let (i, j) = cell(*x, k);
            *x += 1.7 + 0.1 * (value(i, j) + value(i + 5, j)).sin();
        }
    }
    x.iter().sum()
}

fn differences(at: &[f64], f: impl Fn(Vec<f64>) -> f64) -> Vec<f64> {
    let moved = |k, by| f(at.iter().enumerate().map(|(j, x)| if j == k { x + by } else { *x }).collect());
    (0..at.len()).map(|k| (moved(k, 1e-6) - moved(k, -1e-6)) / 2e-6).collect()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    let agree =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
    assert!(agree, "found {found:?}, expected {expected:?}");
}

fn start() -> Vec<f64> {
    (0..37).map(|k| (0.731 * f64::from(k)).sin() * 6.0 + 0.123).collect()
}

#[test]
fn a_grid_whose_blocks_come_and_go_has_the_gradient_of_plain_rust() {
    let expected = differences(&start(), plain_steps);
    let clearings: [fn(&mut Grid); 4] =
        [|_| {}, Grid::deactivate_all, Grid::deactivate_zeros, |grid| grid.deactivate([0, 0])];
    for (clear, limit) in clearings.into_iter().flat_map(|clear| [(clear, None), (clear, Some(40_000))]) {
        let (x, mut grid, mut loss) = (line(&start()).with_grad(), grid(Layout::sparse([4, 8])), None);
        let builder = limit.into_iter().fold(Tape::builder(), |builder, bytes| builder.memory_limit(bytes));
        let tape = builder.record(|| {
            let mut moving = x.clone();
            for _ in 0..STEPS {
                clear(&mut grid);
                step(&mut moving, &mut grid);
            }
            loss = Some(moving.sum_all().eval());
        });
        let (loss, before) = (loss.unwrap(), grid.to_vec());
        assert_near(&[loss.get([])], &[plain_steps(start())]);
        for _ in 0..2 {
            tape.backward(&loss).unwrap();
            assert_near(&x.grad().to_vec(), &expected);
        }
        assert_eq!(grid.to_vec(), before);
        assert!(grid.active_blocks() < 12);
    }
}

#[test]
fn forward_mode_agrees_with_finite_differences() {
    let (mut x, direction) = (line(&start()), (0..37).map(|k| f64::from(k % 5) - 1.5).collect::<Vec<_>>());
    let mut grid = grid(Layout::sparse([4, 8]));
    x.set_dual(&line(&direction));
    forward_mode(|| (0..STEPS).for_each(|_| step(&mut x, &mut grid))).unwrap();
    let slope: f64 = differences(&start(), plain_steps).iter().zip(&direction).map(|(a, b)| a * b).sum();
    assert!((x.dual().to_vec().iter().sum::<f64>() - slope).abs() < 1e-5);
}

#[kernel(grad, dual, sparse)]
fn energy(u: &Grid, loss: &mut Loss) {
    loss[[]] += u[[20, 20]].x * u[[-8, -8]].y;
    for p in u.interior(1) {
        loss[[]] += u[p].x * (u[p + ivec2(1, 0)].x - u[p - ivec2(0, 1)].y).powi(2);
    }
}

#[test]
fn the_gradient_of_a_sparse_input_reaches_the_inactive_cells_that_were_read() {
    let cells = [([3, 0], dvec2(2.0, 3.0)), ([2, 0], dvec2(0.5, 0.0)), ([-8, -8], dvec2(0.0, 7.0))];
    let mut u = grid(Layout::sparse([4, 8])).with_grad();
    cells.iter().for_each(|&(p, value)| u.set(p, value));
    u.set([4, 0], dvec2(1.0, 0.0));
    let mut direction = grid(Layout::Soa);
    direction.set([3, -1], dvec2(0.0, 1.0));
    u.set_dual(&direction);
    forward_mode(|| {
        differentiate(|| {
            let mut loss = Loss::zeros([]);
            energy(&u, &mut loss);
            loss
        })
    })
    .unwrap()
    .unwrap();
    // The loss is 2 (1 - u[3, -1].y)^2 + 0.5 (2 - u[2, -1].y)^2 + 7 u[20, 20].x, to first order in the other cells.
    let gradient = u.grad();
    assert_eq!(
        [[3, -1], [2, -1], [20, 20]].map(|p| gradient.get(p)),
        [dvec2(0.0, -4.0), dvec2(0.0, -2.0), dvec2(7.0, 0.0)]
    );
    assert_eq!([[3, 0], [4, 0], [1, 0]].map(|p| gradient.get(p).x), [1.0 + 2.0, 4.0, 0.25]);
    assert_eq!(gradient.dual().get([3, -1]), dvec2(0.0, 4.0));
    assert!(gradient.is_sparse() && !u.is_active([20, 20]) && u.active_blocks() == 3);
}

#[test]
fn derivatives_follow_changes_of_layout_members_and_expressions() {
    let mut dense = grid(Layout::Aos).with_grad();
    dense.set([3, 0], dvec2(2.0, 3.0));
    dense.set([9, 9], dvec2(4.0, 5.0));
    differentiate(|| {
        let mut sparse =
            dense.to_layout(Layout::sparse([2, 2])).unwrap().to_layout(Layout::sparse([8, 4])).unwrap();
        sparse.deactivate([9, 9]);
        (sparse.member(|cell| &cell.x) * &sparse.member(|cell| &cell.y)).sum_all().eval()
    })
    .unwrap();
    assert_eq!([[3, 0], [9, 9]].map(|p| dense.grad().get(p)), [dvec2(3.0, 2.0), DVec2::ZERO]);
}

#[kernel(grad, sparse)]
fn greatest(x: &Line, peaks: &mut Line, loss: &mut Loss) {
    for k in x.indices() {
        peaks[50 * (k % 2)].atomic_max(x[k]);
    }
    for i in peaks.indices() {
        loss[[]] += peaks[i] * peaks[i];
    }
}

/// The loop that takes a greatest value runs in order under a tape, and the first has no adjoint.
#[kernel(grad, dual, sparse)]
fn peak(u: &mut Grid, marks: &mut Field<u8, 2>, loss: &mut Loss) {
    for p in u.indices() {
        marks[p] = 1;
    }
    #[repeat]
    for _ in 0..2 {
        let mut highest = 0.0;
        for p in u.interior(1) {
            highest = highest.max(u[p].x * u[p].y);
            u[p].y += u[p].x;
        }
        loss[[]] += highest;
    }
}

#[test]
fn the_greatest_value_over_the_active_blocks_takes_the_derivative() {
    for layout in [Layout::sparse([4, 8]), Layout::Soa] {
        let (mut u, mut loss) = (grid(layout).with_grad(), Loss::zeros([]));
        let mut marks = Field::builder([SIDE; 2]).offset([-8, -8]).layout(layout).pool(9).build().unwrap();
        // The last is on the edge. At first the first is greatest, and then the second.
        for (p, value) in [([0, 0], dvec2(1.0, 7.0)), ([20, 30], dvec2(3.0, 2.0)), ([-8, 0], dvec2(9.0, 9.0))]
        {
            u.set(p, value);
        }
        let mut moved = u.clone();
        moved.set_dual(&u);
        Tape::record(|| peak(&mut u, &mut marks, &mut loss)).backward(&loss).unwrap();
        assert_eq!((loss.get([]), marks.get([-8, 1])), (7.0 + 15.0, 1));
        assert_eq!(
            [[0, 0], [20, 30], [-8, 0]].map(|p| u.grad().get(p)),
            [dvec2(7.0, 1.0), dvec2(8.0, 3.0), DVec2::ZERO]
        );
        forward_mode(|| peak(&mut moved, &mut marks, &mut loss)).unwrap();
        assert_eq!(loss.dual().get([]), 2.0 * 22.0);
    }
}

#[kernel(grad, sparse)]
fn creep(from: &mut Line, to: &mut Line) {
    #[repeat]
    for _ in 0..2 {
        for i in from.indices() {
            to[i + 4] = from[i];
        }
        for i in to.indices() {
            from[i] += to[i];
        }
    }
}

#[kernel(grad, sparse)]
fn square_first(a: &mut Line) {
    a[0] = a[0] * a[0];
}

#[test]
fn the_tables_of_saved_copies_count_and_are_small() {
    let mut a = Line::builder([1 << 30]).layout(Layout::sparse([128])).pool(4).needs_grad().build().unwrap();
    a.set([0], 1.0);
    let tape = Tape::record(|| (0..10).for_each(|_| square_first(&mut a)));
    let each = a.allocated_bytes();
    assert!(
        each < 50_000 && (9 * each..11 * each).contains(&tape.saved_bytes()),
        "{each}, {}",
        tape.saved_bytes()
    );
    tape.backward_with(&a, &no_grad(|| a.clone())).unwrap();
    assert_eq!(a.grad().get([0]), 1024.0);
}

fn sparse_line() -> Line {
    Line::builder([100]).layout(Layout::sparse([4])).build().unwrap()
}

#[test]
fn the_greatest_value_in_a_sparse_cell_takes_the_gradient() {
    let (x, mut peaks, mut loss) = (line(&[1.0, 5.0, 3.0, 2.0]).with_grad(), sparse_line(), Loss::zeros([]));
    Tape::record(|| greatest(&x, &mut peaks, &mut loss)).backward(&loss).unwrap();
    assert_near(&x.grad().to_vec(), &[0.0, 10.0, 6.0, 0.0]);
}

#[test]
fn a_loop_that_meets_other_blocks_each_time_in_one_launch_is_refused() {
    let (mut from, mut to) = (sparse_line().with_grad(), sparse_line());
    from.set([0], 1.0);
    let tape = Tape::record(|| creep(&mut from, &mut to));
    assert_eq!(from.get([8]), 1.0);
    let message = tape.backward_with(&to, &sparse_line()).unwrap_err().to_string();
    assert!(message.contains("`creep`") && message.contains("other active blocks"), "{message}");
}

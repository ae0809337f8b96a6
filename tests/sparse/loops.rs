//! Kernels on sparse fields, against plain Rust on a map of the cells that were written.

use std::collections::{BTreeMap, BTreeSet};

use fieldloom::prelude::*;

use crate::support::*;

/// Neither the shape nor the offset is a multiple of any block's.
const SHAPE: [usize; 3] = [21, 30, 45];
const OFFSET: [i32; 3] = [-3, 5, -20];
/// Rows that are shorter and longer than the lanes, and blocks with fewer cells than there are lanes.
const BLOCKS: [[usize; 3]; 4] = [[8, 8, 8], [2, 4, 64], [2, 2, 2], [4, 16, 1]];

fn sparse<T: Element, const N: usize>(
    on: &Target,
    at: [i32; N],
    shape: [usize; N],
    block: [usize; N],
) -> Field<T, N> {
    let builder = Field::<T, N>::builder(shape).name("grid").offset(at).layout(Layout::sparse(block));
    builder.pool(4000).device(&on.device).build().unwrap()
}

fn each_tiling(check: impl Fn(&Target, [usize; 3])) {
    each_device(|on| BLOCKS.into_iter().for_each(|block| check(on, block)));
}

/// Points inside the field and at least `margin` from its far edges, in a few clusters and at its corners.
fn points(count: i32, margin: i32) -> Vec<IVec3> {
    let (first, room) = (IVec3::from(OFFSET), IVec3::from(SHAPE.map(|length| length as i32)) - margin);
    let clustered = (0..count).map(|k| {
        let centre = ivec3(scrambled(k % 3, 14), scrambled(k % 3 + 7, 22), scrambled(k % 3 + 9, 37));
        first + centre + ivec3(scrambled(3 * k, 5), scrambled(3 * k + 1, 5), scrambled(3 * k + 2, 5))
    });
    clustered.chain([first, first + room - 1]).collect()
}

fn first_of(block: [usize; 3], p: [i32; 3]) -> [i32; 3] {
    std::array::from_fn(|k| OFFSET[k] + (p[k] - OFFSET[k]) / block[k] as i32 * block[k] as i32)
}

#[track_caller]
fn assert_holds<T: Element + PartialEq + std::fmt::Debug>(
    grid: &Field<T, 3>,
    block: [usize; 3],
    cells: &BTreeMap<[i32; 3], T>,
) {
    for (p, found) in indices(OFFSET, SHAPE).zip(grid.to_vec()) {
        assert_eq!(found, cells.get(&p).copied().unwrap_or(T::ZERO), "at {p:?}");
    }
    let firsts: BTreeSet<_> = cells.keys().map(|&p| first_of(block, p)).collect();
    assert_eq!(grid.active_block_offsets(), firsts.into_iter().map(IVec3::from).collect::<Vec<_>>());
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Node {
    motion: Vec2,
    count: u16,
    bins: [f64; 2],
}

#[kernel(sparse)]
fn splat(points: &Field<IVec3, 1>, grid: &mut Field<Node, 3>) {
    for k in points.indices() {
        for n in ndrange([0..2, 0..2, 0..2]) {
            grid[points[k] + n].motion += vec2((k % 7) as f32, -0.5);
            grid[points[k] + n].count += 1;
            grid[points[k] + n].bins[k % 2] += 2.0;
        }
    }
}

#[test]
fn sums_activate_their_blocks_and_none_is_lost() {
    let points = points(LARGE as i32 / 10, 1);
    let mut expected = BTreeMap::<_, Node>::new();
    for (k, point) in points.iter().enumerate() {
        for n in ndrange([0..2, 0..2, 0..2]) {
            let node = expected.entry((*point + n).to_array()).or_default();
            (node.motion, node.count) = (node.motion + vec2((k % 7) as f32, -0.5), node.count + 1);
            node.bins[k % 2] += 2.0;
        }
    }
    each_tiling(|on, block| {
        let mut grid = sparse(on, OFFSET, SHAPE, block);
        splat(&on.line(&points), &mut grid);
        assert_holds(&grid, block, &expected);
    });
    each_device(|on| {
        let mut dense = on.zeros_at(OFFSET, SHAPE);
        splat(&on.line(&points), &mut dense);
        assert!(expected.iter().all(|(&p, &node)| dense.get(p) == node));
    });
}

#[kernel(sparse)]
fn drip(
    points: &Field<IVec3, 1>,
    spread: &mut Field<f32, 3>,
    single: &mut Field<f32, 3>,
    least: &mut Field<i32, 3>,
) {
    for k in points.indices() {
        for n in 0..4 {
            spread[points[k] + ivec3(0, 0, n)] += 1.0 / (k + 3) as f32;
        }
        single[points[k]] += 1.0 / (k + 3) as f32;
        least[points[k]].atomic_min(-k);
    }
}

#[test]
fn sums_have_the_same_bits_on_any_number_of_threads() {
    let points = points(LARGE as i32, 3);
    let (mut sums, mut least) = (BTreeMap::<_, f64>::new(), BTreeMap::new());
    for (k, point) in (0..).zip(&points) {
        *sums.entry(point.to_array()).or_default() += 1.0 / f64::from(k + 3);
        least.insert(point.to_array(), -k);
    }
    each_unchecked(|on| {
        let points = on.line(&points);
        let (spread, single, found) = same_on_any_pool_of(on, || {
            let [mut spread, mut single] = [(); 2].map(|()| sparse(on, OFFSET, SHAPE, [8; 3]));
            let mut least = sparse(on, OFFSET, SHAPE, [8; 3]);
            drip(&points, &mut spread, &mut single, &mut least);
            (spread, single, least)
        });
        assert_holds(&found, [8; 3], &least);
        assert!(sums.iter().all(|(&p, sum)| (f64::from(single.get(p)) / sum - 1.0).abs() < 1e-4));
        let total: f64 = spread.active_cells().map(|cell| f64::from(cell.1)).sum();
        assert!((total / (4.0 * sums.values().sum::<f64>()) - 1.0).abs() < 1e-4);
    });
}

#[kernel(sparse)]
fn fold_rows(values: &Field<f32, 1>, rows: &mut Field<f32, 2>) {
    for i in values.indices() {
        // Enough work to be shared, and so logged. Lanes of the first and third rows are one run.
        rows[[((i / 8 + 1) & !1) % 64, i % 8]] += values[i].sin().exp().atan().ln().cos().tanh();
    }
}

#[test]
fn lanes_that_share_a_cell_add_in_one_order() {
    each_unchecked(|on| {
        let values = on.field([LARGE], |[i]| scrambled(i, 1000) as f32);
        let total: f64 =
            values.to_vec().iter().map(|&x| f64::from(x).sin().exp().atan().ln().cos().tanh()).sum();
        let rows = same_on_any_pool_of(on, || {
            let mut rows = sparse(on, [0; 2], [64, 8], [8, 8]);
            fold_rows(&values, &mut rows);
            rows.to_vec()
        });
        assert!((rows.iter().map(|&sum| f64::from(sum)).sum::<f64>() / total - 1.0).abs() < 1e-4);
    });
}

#[func]
fn around(u: &Field<f32, 3>, p: IVec3) -> f32 {
    u[p + ivec3(1, 0, 0)]
        + 2.0 * u[p - ivec3(0, 1, 0)]
        + 4.0 * u[p + ivec3(0, 0, 1)]
        + 8.0 * u[p - IVec3::ONE]
}

#[kernel(sparse)]
fn smooth(u: &Field<f32, 3>, next: &mut Field<f32, 3>) -> (i32, f32, i32) {
    let (mut visited, mut total, mut last) = (0, 0.0, i32::MIN);
    for p in u.interior(1) {
        next[p] = around(u, p);
        visited += 1;
        total += next[p];
        last = last.max(p.z);
    }
    (visited, total, last)
}

#[test]
fn a_loop_visits_the_active_blocks_within_its_range_and_reads_activate_none() {
    let values: BTreeMap<_, _> = (1..).zip(points(40, 0)).map(|(k, p)| (p.to_array(), k as f32)).collect();
    let value = |p: IVec3| values.get(&p.to_array()).copied().unwrap_or(0.0);
    each_tiling(|on, block| {
        let (mut u, mut next) = (sparse(on, OFFSET, SHAPE, block), sparse(on, OFFSET, SHAPE, block));
        values.iter().for_each(|(&p, &value)| u.set(p, value));
        let active: BTreeSet<_> = values.keys().map(|&p| first_of(block, p)).collect();
        let interior = indices(OFFSET.map(|first| first + 1), SHAPE.map(|length| length - 2));
        let expected: BTreeMap<_, _> =
            (interior.filter(|&p| active.contains(&first_of(block, p))).map(IVec3::from))
                .map(|p| {
                    let near = value(p + ivec3(1, 0, 0)) + 2.0 * value(p - ivec3(0, 1, 0));
                    (p.to_array(), near + 4.0 * value(p + ivec3(0, 0, 1)) + 8.0 * value(p - IVec3::ONE))
                })
                .collect();
        let last = expected.keys().map(|p| p[2]).max().unwrap();
        assert_eq!(smooth(&u, &mut next), (expected.len() as i32, expected.values().sum(), last));
        assert_holds(&next, block, &expected);
        assert_holds(&u, block, &values);

        let mut dense = on.zeros_at(OFFSET, SHAPE);
        smooth(&u, &mut dense);
        assert!(dense == next);
        let all = smooth(&u.to_layout(Layout::Soa).unwrap(), &mut next).0;
        assert_eq!(all as usize, SHAPE.iter().map(|length| length - 2).product());
        assert!(expected.iter().all(|(&p, &value)| next.get(p) == value));
        assert_eq!(around(&u, IVec3::from(OFFSET) + 1), 8.0 * value(OFFSET.into()));
    });
}

#[kernel(sparse)]
fn grow(line: &mut Field<i64, 1>, slots: &mut Field<i32, 1>, steps: i32) -> i64 {
    line[-5] = 1;
    #[repeat]
    for _ in 0..steps {
        for i in line.indices() {
            line[i] += 1;
        }
        #[serial]
        for i in -5..100 {
            if line[i] == 0 {
                line[i] = -7;
                break;
            }
        }
    }
    for i in line.indices() {
        let slot = slots[1000].fetch_add(1);
        _ = slots[2000 + slot].fetch_add(i);
    }
    line[-5] + line[1_000_000]
}

#[test]
fn later_stages_see_the_blocks_that_earlier_ones_activated() {
    each_device(|on| {
        let (mut line, mut slots) = (sparse(on, [-5], [1 << 21], [4]), sparse(on, [0], [1 << 20], [8]));
        assert_eq!(grow(&mut line, &mut slots, 3), 4);
        let cells: Vec<_> = line.active_cells().map(|(i, value)| (i[0], value)).collect();
        let expected = [4, 3, 3, 3, -5, 2, 2, 2, -6, 1, 1, 1, -7, 0, 0, 0];
        assert_eq!(cells, (-5..).zip(expected).collect::<Vec<_>>());
        let visited: BTreeSet<_> = (2000..2016).map(|slot| slots.get([slot])).collect();
        assert_eq!((slots.get([1000]), visited, slots.active_blocks()), (16, (-5..11).collect(), 3));
    });
}

#[derive(Args)]
struct Level {
    cells: Field<u8, 2>,
    weight: u8,
}

#[kernel(sparse)]
fn mark(levels: &mut [Level], points: &Field<IVec2, 1>) {
    #[repeat]
    for l in 0..levels.len() {
        for k in points.indices() {
            levels[l].cells[points[k]] = levels[l].weight;
        }
    }
}

#[test]
fn a_grid_may_have_more_cells_than_lanes_can_count() {
    each_device(|on| {
        let huge = Level { cells: sparse(on, [0; 2], [1 << 17; 2], [128; 2]), weight: 3 };
        let mut levels = [huge, Level { cells: sparse(on, [0; 2], [1 << 17; 2], [64, 256]), weight: 5 }];
        let points: Vec<_> = (0..40).map(|k| ivec2((1 << 17) - 1 - 3001 * k, 3001 * k)).collect();
        mark(&mut levels, &on.line(&points));
        for Level { cells, weight } in &levels {
            assert!(points.iter().all(|&p| cells.get(p) == *weight && cells.get(p + ivec2(0, 1)) == 0));
            assert_eq!(cells.active_blocks(), 40);
        }
    });
}

#[kernel]
fn only_dense(grid: &mut Field<f32, 3>) {
    grid[[0, 5, 0]] = 1.0;
}

#[kernel(sparse)]
fn in_order(grid: &mut Field<f32, 3>) {
    #[serial]
    for p in grid.indices() {
        grid[p] = 1.0;
    }
}

#[kernel(sparse)]
fn collide(grid: &mut Field<f32, 3>) {
    for p in grid.indices() {
        grid[[0, 5, p.z]] = p.y as f32;
    }
}

#[test]
fn mistakes_are_refused_with_advice() {
    each_device(|on| {
        let mut grid = sparse::<f32, 3>(on, OFFSET, SHAPE, [8; 3]);
        assert_faults(&["`only_dense`", "sparse field `grid`", "#[kernel(sparse)]"], || {
            only_dense(&mut grid)
        });
        assert_faults(&["`in_order`", "head of a parallel loop", "ndrange"], || in_order(&mut grid));
        assert_eq!(grid.active_blocks(), 0);

        let mut nodes = sparse(on, OFFSET, SHAPE, [8; 3]);
        // It is in the last block's part that lies past the field.
        let points = on.line(&[ivec3(17, 5, 0)]);
        assert_faults(&["`splat`", "[18, 5, 0]", "`grid`"], || splat(&points, &mut nodes));
    });
    let mut grid = sparse::<f32, 3>(&Target::checked(), OFFSET, SHAPE, [2; 3]);
    grid.activate([9, 11, 0]);
    assert_faults(&["cell [0, 5, 0]", "iteration [9, 11, 0]", "iteration [9, 12, 0]"], || collide(&mut grid));
}

#[test]
fn a_full_pool_on_a_gpu_is_an_error_and_blocks_are_reused() {
    each_device(|on| {
        let builder = Field::builder([64, 64]).layout(Layout::sparse([4, 4])).pool(3).device(&on.device);
        let mut levels = [Level { cells: builder.build().unwrap(), weight: 1 }];
        let diagonal =
            |blocks: std::ops::Range<i32>| on.line(&blocks.map(|k| IVec2::splat(4 * k)).collect::<Vec<_>>());
        for first in [0, 3, 6] {
            levels[0].cells.deactivate_all();
            mark(&mut levels, &diagonal(first..first + 3));
            assert_eq!(levels[0].cells.active_block_offsets(), diagonal(first..first + 3).to_vec());
        }
        if on.device.is_gpu() {
            assert_faults(&["`mark`", "all 3 blocks of its pool"], || mark(&mut levels, &diagonal(0..9)));
            levels[0].cells.deactivate([24, 24]);
        }
        mark(&mut levels, &diagonal(0..1));
        assert_eq!([0, 28, 32].map(|k| levels[0].cells.get([k; 2])), [1; 3]);
    });
}

//! Sparse fields on the host.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fieldloom::Error;
use fieldloom::prelude::*;

fn sparse<T: Element, const N: usize>(shape: [usize; N], block: [usize; N]) -> Field<T, N> {
    Field::builder(shape).name("grid").layout(Layout::sparse(block)).pool(1000).build().unwrap()
}

fn panic_of<R>(call: impl FnOnce() -> R) -> String {
    *catch_unwind(AssertUnwindSafe(call)).map(drop).unwrap_err().downcast::<String>().unwrap()
}

#[test]
fn blocks_are_counted_queried_deactivated_and_reused() {
    let mut grid = sparse::<Vec3, 3>([1024; 3], [8; 3]);
    assert_eq!(
        (grid.get([5, 5, 5]), grid.active_blocks(), grid.layout()),
        (Vec3::ZERO, 0, Layout::sparse([8; 3]))
    );
    (0..100).for_each(|k| grid.set([10 * k, 7, 1023 - k], Vec3::ONE));
    grid.activate([0, 8, 0]);
    assert!(grid.is_active([7, 15, 7]) && !grid.is_active([8, 15, 7]) && !grid.is_active([0, -1, 0]));
    assert_eq!(grid.active_blocks(), 101);
    let (bytes, blocks) = (grid.allocated_bytes(), 101 * 512 * size_of::<Vec3>());
    assert!((blocks..2 * blocks).contains(&bytes), "{bytes} bytes for {blocks}");

    grid.deactivate_zeros();
    grid.deactivate([8, 0, 1016]);
    assert_eq!(
        (grid.active_blocks(), grid.get([10, 7, 1022]), grid.get([20, 7, 1021])),
        (99, Vec3::ZERO, Vec3::ONE)
    );
    grid.fill(Vec3::ZERO);
    assert!(grid.active_blocks() == 99 && grid.active_cells().all(|cell| cell.1 == Vec3::ZERO));

    grid.set([0, 7, 1023], Vec3::ONE);
    grid.deactivate_all();
    (0..100).for_each(|k| grid.activate([10 * k, 500, 3]));
    assert!(grid.allocated_bytes() <= bytes + 1024 && grid.active_cells().all(|cell| cell.1 == Vec3::ZERO));
    grid.deactivate_all();
    grid.shrink_to_fit();
    assert!(grid.allocated_bytes() < blocks / 5);
}

#[test]
fn blocks_that_come_and_go_one_by_one_are_listed_once() {
    let (mut line, mut model) = (sparse::<i32, 1>([1 << 24], [4]), std::collections::BTreeMap::new());
    for k in 0..2000 {
        let first = 4 * 70_001 * crate::support::scrambled(k, 40);
        assert_eq!(line.is_active([first + 3]), model.contains_key(&first));
        if model.remove(&first).is_some() {
            line.deactivate([first + 1]);
        } else {
            line.set([first], line.get([first]) + k);
            model.insert(first, k);
        }
        if k % 97 == 0 {
            assert_eq!(line.active_blocks(), model.len());
        } else if k % 301 == 0 {
            line.shrink_to_fit();
        }
    }
    assert!(line.active_cells().step_by(4).map(|(index, value)| (index[0], value)).eq(model));
}

#[test]
fn a_sparse_field_is_a_value() {
    let mut grid = sparse::<(u8, f32), 2>([5, 6], [2, 4]);
    grid.set([4, 5], (1, 2.0));
    let (before, mut blank) = (grid.clone(), Field::zeros_like(&grid));
    grid.with_member_mut(|cell| &cell.1, |floats| floats.set([0, 0], 3.0));
    assert_eq!((grid.get([0, 0]), grid.get([4, 5]), before.get([0, 0])), ((0, 3.0), (1, 2.0), (0, 0.0)));
    assert_eq!((grid.active_blocks(), before.active_blocks(), blank.active_blocks()), (2, 1, 0));
    assert_eq!([grid == before, before == grid, blank == before], [false; 3]);

    let mut emptied = grid.clone();
    emptied.deactivate_all();
    blank.activate([2, 2]);
    assert!(emptied == blank && grid.active_blocks() == 2);
    assert_eq!(grid.member(|cell| &cell.0).to_array().sum(), 1);
    assert_eq!(grid.to(&Device::cpu()).unwrap().active_block_offsets(), [ivec2(0, 0), ivec2(4, 4)]);
    grid.fill((2, 2.5));
    assert_eq!((grid.to_vec(), grid.active_cells().count()), (vec![(2, 2.5); 30], 30));
}

#[test]
fn layouts_convert_both_ways() {
    let value = |[i, j]: [i32; 2]| if (i + 2 * j) % 23 == 0 { i + 1 } else { 0 };
    let dense = Field::from_fn([13, 19], value);
    let tiled = dense.to_layout(Layout::sparse([2, 4])).unwrap();
    let written = ndrange([0..13, 0..19]).filter(|p| value(p.to_array()) != 0);
    let blocks: std::collections::BTreeSet<_> = written.map(|p| (p.x / 2, p.y / 4)).collect();
    assert_eq!(tiled.active_blocks(), blocks.len());
    for layout in [Layout::Soa, Layout::Aos, Layout::sparse([8, 1]), Layout::sparse([2, 4])] {
        assert_eq!(tiled.to_layout(layout).unwrap().to_vec(), dense.to_vec());
    }
    assert_eq!((tiled.to_string(), tiled.sum()), (dense.to_string(), dense.to_vec().iter().sum()));
    assert_eq!((2 * &tiled).t().eval(), (2 * &dense).t().eval());
    assert_eq!(matmul(&tiled, tiled.t()).eval(), matmul(&dense, dense.t()).eval());
    assert_eq!(unique(&tiled), unique(&dense));
    assert_eq!(sparse::<f32, 2>([0, 3], [2, 2]).to_vec(), []);
    assert_eq!(sparse::<f32, 0>([], []).to_vec(), [0.0]);
}

#[test]
fn what_would_densify_a_huge_field_refuses() {
    let mut grid = sparse::<f32, 3>([1024; 3], [8; 3]);
    grid.set([1, 2, 3], 4.0);
    let path = std::env::temp_dir().join(format!("fieldloom-sparse-{}.npy", std::process::id()));
    let errors =
        [grid.to_layout(Layout::Soa).map(drop), grid.save_npy(&path), (&grid + 1.0).try_eval().map(drop)];
    for error in errors {
        assert!(
            matches!(error, Err(Error::WouldDensify { bytes, active_bytes: 2048, .. }) if bytes == 4 << 30)
        );
    }
    let panics = [
        panic_of(|| grid.to_vec()),
        panic_of(|| grid.to_array()),
        panic_of(|| grid.fill(1.0)),
        panic_of(|| grid.sum()),
    ];
    for message in panics {
        assert!(
            message.contains("would make the sparse field `grid` of shape [1024, 1024, 1024] dense"),
            "{message}"
        );
    }
    assert!(!path.exists() && format!("{grid:#} {grid:?}").len() < 20_000);
    assert_eq!((grid.active_blocks(), grid.get([1, 2, 3])), (1, 4.0));
}

#[test]
fn what_needs_dense_cells_says_so() {
    let (mut grid, ones) = (sparse::<f32, 2>([4, 4], [2, 2]), Field::filled([4, 4], 1.0f32));
    let messages = [
        panic_of(|| grid.view().sum()),
        panic_of(|| grid.view_mut().fill(1.0)),
        panic_of(|| grid.as_ptr()),
        grid.try_assign(&ones).unwrap_err().to_string(),
        panic_of(|| grid.update(|x| matmul(x.t(), x))),
        panic_of(|| grid += &ones),
        panic_of(|| grid.assign(matmul(&ones, &ones))),
        panic_of(|| grid.slice_axis_mut(0, 0..4).assign(&ones)),
    ];
    for message in messages {
        assert!(message.contains("sparse") && message.contains("to_layout(Layout::Soa)"), "{message}");
    }
    assert_eq!(grid.active_blocks(), 0);
}

#[test]
fn search_structures_refuse_sparse_points() {
    use fieldloom::spatial::{Bvh, HashGrid};
    let points = sparse::<Vec3, 1>([64], [8]);
    let errors = [
        ("`HashGrid::new`", HashGrid::new(&points, 1.0).map(drop)),
        ("`Bvh::new`", Bvh::new(&points, &Field::zeros([1])).map(drop)),
    ];
    for (name, error) in errors {
        let message = error.unwrap_err().to_string();
        assert!(message.contains(name) && message.contains("to_layout"), "{message}");
    }
}

#[test]
fn blocks_that_do_not_suit_the_shape_are_refused() {
    let refusal = |shape: [usize; 2], layout| {
        Field::<f32, 2>::builder(shape).layout(layout).build().unwrap_err().to_string()
    };
    assert!(refusal([9, 9], Layout::sparse([3, 4])).contains("power of two"));
    assert!(refusal([9, 9], Layout::sparse([0, 4])).contains("power of two"));
    assert!(refusal([9, 9], Layout::sparse([4; 3])).contains("each of its 2 axes"));
    assert!(refusal([9, 9], Layout::sparse([1 << 20; 2])).contains("at most 1048576 cells"));
    assert!(refusal([1 << 30; 2], Layout::sparse([8; 2])).contains("use larger ones"));
    let turned = Field::<f32, 2>::builder([8, 8]).layout(Layout::sparse([4; 2])).column_major().build();
    assert!(turned.unwrap_err().to_string().contains("row-major"));
}

use fieldloom::prelude::*;
use fieldloom::spatial::HashGrid;

#[kernel]
fn mark(grid: &HashGrid<f32, 2>, centre: Vec2, marks: &mut Field<i32, 1>) {
    for j in grid.near(centre, 1.0) {
        marks[j] = 1;
    }
}

fn main() {}

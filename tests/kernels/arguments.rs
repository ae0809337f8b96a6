//! Structs of fields, and kernels that are generic over behaviour.

use fieldloom::prelude::*;

use crate::support::*;

#[derive(Args)]
struct Level<T: Real> {
    r: Field<T, 1>,
    z: Field<T, 1>,
    h: T,
}

#[func]
impl<T: Real> Level<T> {
    fn residual(&self, i: i32) -> T {
        self.h * self.r[(i + 1) % self.r.extent(0)]
    }

    fn relax(&mut self, i: i32) {
        self.z[i] += self.residual(i);
    }

    /// Named like a method of fields, but it reads a cell.
    fn contains(&self, i: i32) -> bool {
        self.z[i] > 0
    }
}

fn level(on: &Target, n: usize) -> Level<f32> {
    Level { r: on.field([n], |[i]| (i % 50) as f32), z: on.zeros([n]), h: 0.5 }
}

#[kernel]
fn smooth<T: Real>(level: &mut Level<T>) {
    for i in level.z.indices() {
        level.z[i] = level.h * level.r[level.r.extent(0) - 1 - i];
        level.relax(i);
    }
    let Level { r, z, h } = level;
    for i in r.indices() {
        r[i] = z[i] / *h;
    }
}

#[test]
fn a_struct_of_fields_is_one_argument() {
    each_device_and_length(|on, n| {
        let mut level = level(on, n);
        let before = level.r.clone();
        smooth(&mut level);
        let sum = |i: i32| ((n as i32 - 1 - i) % 50 + (i + 1) % n as i32 % 50) as f32;
        assert_cells(&level.z, |[i]| 0.5 * sum(i));
        assert_cells(&level.r, |[i]| sum(i));
        assert_cells(&before, |[i]| (i % 50) as f32);
    });
}

#[derive(Args)]
struct Hierarchy {
    levels: Vec<Level<f32>>,
    spare: [Field<f32, 1>; 2],
}

#[kernel]
fn restrict(levels: &mut [Level<f32>], from: usize, to: usize) {
    for i in 0..levels[to].r.extent(0) / 2 {
        levels[to].r[i] = levels[from].residual(2 * i) + levels[to].h;
    }
}

#[kernel]
fn collect(all: &mut Hierarchy) {
    #[repeat]
    for l in 0..all.levels.len() {
        for i in all.levels[l].r.indices() {
            all.spare[1][i % 2] += all.levels[l].r[i];
        }
    }
}

#[test]
fn structs_of_fields_nest_and_form_lists() {
    each_device(|on| {
        let mut levels = vec![level(on, 40), level(on, 20)];
        restrict(&mut levels, 0, 1);
        let coarse = |i: i32| if i < 10 { i as f32 + 1.0 } else { i as f32 };
        assert_cells(&levels[1].r, |[i]| coarse(i));
        assert_faults(&["could race", ".r"], || restrict(&mut levels, 1, 1));

        let mut all = Hierarchy { levels, spare: [on.zeros([2]), on.zeros([2])] };
        collect(&mut all);
        let every_other = |start, end| (start..end).step_by(2);
        assert_cells(&all.spare[1], |[k]| {
            every_other(k, 40).sum::<i32>() as f32 + every_other(k, 20).map(coarse).sum::<f32>()
        });
    });
}

#[kernel]
fn peek(level: &mut Level<f32>) {
    for i in 1..level.z.extent(0) {
        level.z[i] = level.contains(i - 1) as i32 as f32;
    }
}

#[kernel]
fn red_black(level: &mut Level<f32>) {
    #[shared(level.r)]
    for i in (1..level.r.extent(0)).step_by(2) {
        level.r[i] = level.r[i - 1];
    }
}

#[test]
fn races_are_found_through_methods_and_vouched_for_by_member() {
    each_device(|on| {
        let mut level = level(on, 40);
        assert_faults(&["could race", ".z"], || peek(&mut level));
        red_black(&mut level);
        assert_cells(&level.r, |[i]| (i / 2 * 2) as f32);
    });
}

#[derive(Args)]
struct Step<'a>(&'a Field<i32, 1>, &'a mut Field<i32, 1>, i32);

#[kernel]
fn shift(step: &mut Step) {
    for i in step.1.indices() {
        step.1[i] = step.0[i + 1] + step.2;
    }
}

#[test]
fn a_struct_may_borrow_its_fields() {
    each_device(|on| {
        let (from, mut to) = (on.field([41], |[i]| i), on.zeros([40]));
        shift(&mut Step(&from, &mut to, 100));
        assert_cells(&to, |[i]| i + 101);
        let mut long = on.zeros([41]);
        assert_faults(&["index [41]", "`step.0`"], || shift(&mut Step(&from, &mut long, 0)));
    });
}

#[func]
trait Force<T: Real> {
    const DAMPED: bool;

    fn at(&self, x: T) -> T;

    fn unit() -> T {
        1.0
    }

    fn twice(&self, x: T) -> T {
        2 * self.at(x) * Self::unit()
    }
}

#[derive(Clone, Copy, Element)]
struct Spring(f32);

#[func]
impl Force<f32> for Spring {
    const DAMPED: bool = false;

    fn at(&self, x: f32) -> f32 {
        -self.0 * x
    }
}

#[derive(Args)]
struct Table<'a> {
    values: &'a Field<f32, 1>,
}

#[func]
impl Force<f32> for Table<'_> {
    const DAMPED: bool = true;

    fn at(&self, x: f32) -> f32 {
        self.values[x as i32 % self.values.extent(0)]
    }

    fn twice(&self, x: f32) -> f32 {
        self.at(x) + 100.0
    }
}

#[func]
fn kick<T: Real, F: Force<T>>(force: &F, x: T) -> T {
    if F::DAMPED { force.twice(x) / 2 } else { force.twice(x) + F::unit() }
}

#[kernel]
fn integrate<T: Real, F: Force<T>>(x: &mut Field<T, 1>, force: F) {
    for i in x.indices() {
        x[i] = kick(&force, x[i]) + force.at(x[i]);
    }
}

#[test]
fn a_kernel_is_generic_over_a_trait_of_elements_or_of_fields() {
    each_device_and_length(|on, n| {
        let mut x = on.field([n], |[i]| i as f32);
        integrate(&mut x, Spring(2.0));
        assert_cells(&x, |[i]| 1.0 - 6.0 * i as f32);

        let (mut x, values) = (on.field([n], |[i]| i as f32), on.line(&[2.0, 4.0, 8.0]));
        integrate(&mut x, Table { values: &values });
        assert_cells(&x, |[i]| [53.0, 56.0, 62.0][i as usize % 3]);
    });
    assert_eq!(Spring(2.0).twice(3.0), -12.0);
}

//! Structs, enums, methods, traits and `&mut` arguments.

use fieldloom::prelude::*;
use fieldloom_test_funcs::relax;

use crate::agreement::{CELLS, Line, assert_agreement, launch, spread};

#[derive(Clone, Copy, Element)]
struct Body {
    kind: u8,
    position: DVec2,
    awake: bool,
    mass: f64,
}

#[derive(Clone, Copy, Element)]
enum Force {
    None,
    Spring { stiffness: f64 },
    Drag(f64, i32),
}

#[func]
impl Body {
    fn moment(&self) -> f64 {
        self.mass * self.position.norm_squared()
    }

    fn advance(&mut self, force: Force) {
        match force {
            Force::None => self.awake = false,
            Force::Spring { stiffness } => self.position -= self.position * stiffness / self.mass,
            Force::Drag(rate, power) => self.position.y *= rate.powi(power),
        }
    }
}

#[func]
fn exchange(a: &mut f64, b: &mut f64) {
    (*a, *b) = (*b * 2, *a * *b);
}

#[kernel(grad, dual)]
fn make_bodies(x: &Line, bodies: &mut Field<Body, 1>) {
    for i in bodies.indices() {
        let plain = Body { kind: (i % 3) as u8, position: dvec2(x[i], 1.0), awake: true, mass: x[i] };
        bodies[i] = Body { mass: 1 + x[(i + 1) % x.extent(0)], ..plain };
    }
}

#[kernel(grad, dual)]
fn move_bodies(x: &Line, bodies: &mut Field<Body, 1>, y: &mut Line) {
    for i in x.indices() {
        let force = match bodies[i].kind {
            0 => Force::None,
            1 => Force::Spring { stiffness: bodies[i].moment() },
            _ => Force::Drag(x[i], i % 4 - 1),
        };
        bodies[i].advance(force);
        relax(&mut bodies[i].mass, x[i]);
        let mut pair = bodies[i].position;
        exchange(&mut pair[i % 2], &mut bodies[i].position.x);
        let mut spare = bodies[i].awake.then_some(pair.x);
        let old = spare.replace(pair.y).or(Some(x[i] * x[i])).unwrap();
        y[i] = bodies[i].moment() + old * spare.take().unwrap_or(1.0) + spare.unwrap_or(pair.y);
    }
}

#[test]
fn structs_enums_and_mut_arguments_in_each_layout() {
    for layout in [Layout::Soa, Layout::Aos] {
        assert_agreement(&spread(CELLS, 0.5, 1.5), |on, x| {
            let mut bodies = Field::builder([CELLS]).layout(layout).device(&on.device).build().unwrap();
            make_bodies(x, &mut bodies);
            launch(|x, y| move_bodies(x, &mut bodies.clone(), y))(on, x)
        });
    }
}

#[func]
trait Potential {
    fn energy(&self, at: i32) -> f64;

    fn doubled(&self, at: i32) -> f64 {
        2 * self.energy(at)
    }
}

#[derive(Args)]
struct Wells<'a> {
    depths: &'a Line,
    power: i32,
}

#[func]
impl Potential for Wells<'_> {
    fn energy(&self, at: i32) -> f64 {
        self.depths[at / 2].powi(self.power)
    }
}

#[derive(Args)]
struct Level {
    cells: Line,
    scale: f64,
}

#[func]
fn spread_to(cells: &mut Line, at: i32, amount: f64) {
    for k in 0..2 {
        cells[(at + k) % cells.extent(0)] += amount * (k + 1) as f64;
    }
}

#[kernel(grad, dual)]
fn cascade<P: Potential>(potential: P, levels: &mut [Level], y: &mut Line) {
    for i in y.indices() {
        levels[0].cells[i] = potential.doubled(i);
    }
    #[repeat]
    for l in 1..levels.len() {
        for i in y.indices() {
            let amount = levels[l - 1].cells[i].sin() * levels[l].scale;
            spread_to(&mut levels[l].cells, 3 * i, amount);
        }
    }
    for i in y.indices() {
        y[i] = levels[levels.len() - 1].cells[i].powi(2);
    }
}

#[test]
fn traits_args_structs_and_lists() {
    assert_agreement(&spread(CELLS, 0.5, 1.5), |on, x| {
        let mut levels = [0.5, 0.7, 0.9].map(|scale| Level { cells: on.zeros([CELLS]), scale });
        let mut y = on.zeros([CELLS]);
        cascade(Wells { depths: x, power: 3 }, &mut levels, &mut y);
        y
    });
}

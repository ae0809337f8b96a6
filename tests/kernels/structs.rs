//! Structs as elements: whole, by member, generic, and with methods.

use fieldloom::prelude::*;

use crate::support::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Particle {
    pos: Vec3,
    strain: Mat2,
    mass: f32,
    kind: u8,
    alive: bool,
    history: [Tagged<i16>; 2],
    pair: (i32, f64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Tagged<T> {
    value: T,
    tag: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Metres(f32);

#[derive(Clone, Copy, Element)]
struct Marker;

fn particle(i: i32) -> Particle {
    let x = (i % 1000) as f32;
    Particle {
        pos: vec3(x, 2.0 * x, -x),
        strain: Mat2::from_rows([[x, 1.0], [2.0, 3.0]]),
        mass: 1.0 + (i % 4) as f32,
        kind: (i % 251) as u8,
        alive: i % 3 != 0,
        history: [Tagged { value: (i % 100) as i16, tag: i }, Tagged { value: -1, tag: -i }],
        pair: (i, f64::from(i) / 2.0),
    }
}

twice! {
    fn moved / moved_by_rust(p: Particle, i: i32) -> Particle {
        let Particle { pos, mut mass, pair: (whole, _), .. } = p;
        let mut next = Particle { pos: pos + pos, kind: 7, ..p };
        if p.alive {
            mass *= 2.0;
            next.history[(i % 2) as usize] = Tagged { tag: whole + 1, value: 5 };
        } else {
            next.pair.1 = -1.0;
        }
        next.mass = mass;
        next
    }
}

#[kernel]
fn move_all(from: &Field<Particle, 1>, to: &mut Field<Particle, 1>) {
    for i in from.indices() {
        to[i] = moved(from[from.extent(0) - 1 - i], i);
    }
}

#[test]
fn whole_structs_are_loaded_built_and_stored() {
    each_device_and_length(|on, n| {
        let mut to = on.zeros([n]);
        move_all(&on.field([n], |[i]| particle(i)), &mut to);
        assert_cells(&to, |[i]| moved_by_rust(particle(n as i32 - 1 - i), i));
    });
    assert_eq!(moved(particle(4), 1), moved_by_rust(particle(4), 1));
}

/// Each member has its own kind of use, which would be a race if the element were judged as a whole.
#[kernel]
fn by_member(ps: &mut Field<Particle, 1>) {
    for i in ps.indices() {
        let next = (i + 1) % ps.extent(0);
        let Particle { mass, .. } = ps[next];
        ps[i].pos.x += mass;
        ps[i].pos.y = ps[next].pos.z;
        ps[0].history[1].tag += 1;
        ps[next].kind = 9;
        let Particle { pair: (count, _), alive, .. } = &mut ps[i];
        *count += *alive as i32;
    }
}

#[test]
fn races_are_judged_member_by_member() {
    each_device_and_length(|on, n| {
        let mut ps = on.field([n], |[i]| particle(i));
        by_member(&mut ps);
        assert_cells(&ps, |[i]| {
            let (mut p, next) = (particle(i), particle((i + 1) % n as i32));
            p.pos = vec3(p.pos.x + next.mass, next.pos.z, p.pos.z);
            p.history[1].tag += if i == 0 { n as i32 } else { 0 };
            p.pair.0 += i32::from(p.alive);
            Particle { kind: 9, ..p }
        });
    });
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Body<T: Real, const N: usize> {
    x: Vector<T, N>,
    v: Vector<T, N>,
}

#[func]
impl<T: Real, const N: usize> Body<T, N> {
    fn at_rest(x: Vector<T, N>) -> Self {
        Self { x, v: Vector::<T, N>::ZERO }
    }

    fn advance(&mut self, dt: T) -> T {
        self.x += dt * self.v;
        self.reach()
    }

    fn kick(&mut self, by: T) {
        if self.x[0] > 2 {
            self.v += by;
        }
    }

    fn reach(&self) -> T {
        self.x.max_element()
    }
}

#[kernel]
fn fly<T: Real, const N: usize>(bodies: &mut Field<Body<T, N>, 1>, reach: &mut Field<T, 1>) {
    for i in bodies.indices() {
        let mut body = Body::at_rest(Vector::<T, N>::splat((i % 7) as T));
        body.kick(4.0);
        bodies[i] = body;
        bodies[i].kick(2.0);
        reach[i] = bodies[i].advance(0.5);
    }
}

#[test]
fn a_method_that_takes_mut_self_stores_its_result() {
    each_device_and_length(|on, n| {
        let (mut bodies, mut reach) = (on.zeros::<Body<f64, 2>, 1>([n]), on.zeros([n]));
        fly(&mut bodies, &mut reach);
        let speed = |i: i32| if i % 7 > 2 { 6.0 } else { 0.0 };
        let place = |i: i32| f64::from(i % 7) + speed(i) / 2.0;
        assert_cells(&bodies, |[i]| Body { x: DVec2::splat(place(i)), v: DVec2::splat(speed(i)) });
        assert_cells(&reach, |[i]| place(i));
    });
    let mut body = Body { x: vec2(3.0f32, 0.0), v: vec2(2.0, 2.0) };
    assert_eq!((body.advance(0.5), body.x), (4.0, vec2(4.0, 1.0)));
}

type Bead = Body<f32, 1>;

#[kernel]
fn ask_neighbours(beads: &mut Field<Bead, 1>, out: &mut Field<f32, 1>, disturb: bool) {
    for i in 1..beads.extent(0) {
        out[i] = beads[i - 1].reach() + beads[i].reach();
        if disturb {
            beads[i - 1].kick(1.0);
        }
    }
}

#[test]
fn a_method_on_a_neighbour_races_only_if_it_writes() {
    each_device(|on| {
        let bead = |[i]: [i32; 1]| Bead { x: Vector::splat(i as f32), v: Vector::<f32, 1>::ZERO };
        let (mut beads, mut out) = (on.field([40], bead), on.zeros([40]));
        ask_neighbours(&mut beads, &mut out, false);
        assert_cells(&out, |[i]| (2 * i - 1).max(0) as f32);
        assert_faults(&["could race", "beads"], || ask_neighbours(&mut beads, &mut out, true));
        assert_cells(&beads, bead);
    });
}

/// No more than a struct of parameters needs.
#[derive(Clone, Copy, Element)]
struct Settings {
    scale: Metres,
    weights: [f32; 3],
    unused: Marker,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Summary {
    sum: f32,
    greatest: f32,
    floor: f32,
    exact: bool,
}

#[derive(Clone, Copy, Default, Element)]
struct Stack {
    items: [i32; 4],
    top: i32,
}

#[func]
impl Stack {
    fn push(&mut self, item: i32) {
        self.items[self.top] = item;
        self.top += 1;
    }

    fn len(&self) -> i32 {
        self.top
    }

    fn with_top(self, item: i32) -> i32 {
        10 * self.top + item
    }

    fn pop(&mut self) -> i32 {
        self.top -= 1;
        self.items[self.top]
    }
}

#[func]
fn pop_from(stack: &mut Stack) -> i32 {
    stack.pop()
}

#[kernel]
fn summarise(by_value: Settings, by_reference: &Settings, out: &mut Field<(Metres, i32), 1>) -> Summary {
    let mut summary = Summary { floor: 1.0, exact: true, ..Summary::default() };
    for i in out.indices() {
        let Metres(scale) = by_value.scale;
        let x = scale * by_reference.weights[i % 3];
        let mut stack = Stack::default();
        for k in 0..=i % 4 {
            stack.push(k);
        }
        out[i] = (Metres(x), 100 * stack.len() + stack.with_top(pop_from(&mut stack)));
        summary.sum += x - summary.floor;
        summary.greatest = summary.greatest.max(x);
    }
    summary
}

#[test]
fn a_struct_of_parameters_goes_in_and_members_are_reduced_apart() {
    let settings = Settings { scale: Metres(2.0), weights: [1.0, 3.0, 2.0], unused: Marker };
    each_device(|on| {
        let mut out = on.zeros([99]);
        let summary = summarise(settings, &settings, &mut out);
        assert_eq!(summary, Summary { sum: 33.0 * 9.0, greatest: 6.0, floor: 1.0, exact: true });
        // A receiver that is taken by value is read before the arguments change it.
        assert_cells(&out, |[i]| (Metres(2.0 * settings.weights[i as usize % 3]), 110 * (i % 4 + 1) + i % 4));
    });
}

#[derive(Clone, Copy, Element)]
struct Hour(i32);

impl PartialEq for Hour {
    fn eq(&self, other: &Self) -> bool {
        self.0 % 12 == other.0 % 12
    }
}

#[kernel]
fn same_hour(hours: &Field<Hour, 1>) -> bool {
    hours[0] == hours[1]
}

#[test]
fn checked_reports_an_equality_that_is_not_by_member() {
    let on = Target::checked();
    assert!(same_hour(&on.line(&[Hour(1), Hour(1)])) && !same_hour(&on.line(&[Hour(1), Hour(2)])));
    assert_faults(&["Hour", "member by member"], || same_hour(&on.line(&[Hour(1), Hour(13)])));
}

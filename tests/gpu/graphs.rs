//! A graph has the effect of its closure, whether or not it is replayed.

use std::cell::Cell;

use fieldloom::Graph;
use fieldloom::prelude::*;

use crate::support::Target;

#[derive(Args)]
struct Pair {
    a: Field<f32, 1>,
    b: Field<f32, 1>,
    gain: f32,
    shift: i32,
}

#[kernel]
fn step(from: &Field<f32, 1>, to: &mut Field<f32, 1>, gain: f32, shift: i32) {
    for i in to.indices() {
        to[i] = from[i + shift] * gain + 1.0;
    }
}

#[kernel]
fn add_first(from: &Field<f32, 1>, to: &mut Field<f32, 1>) {
    let first = from[0];
    for i in to.indices() {
        to[i] += first;
    }
}

fn pair(on: &Target) -> Pair {
    Pair { a: on.zeros([300]), b: on.zeros([300]), gain: 1.0, shift: 0 }
}

#[test]
fn launches_are_replayed_until_the_state_changes() {
    let (on, calls) = (gpu!(), Cell::new(0));
    let mut graph = Graph::new(|Pair { a, b, gain, shift }: &mut Pair| {
        calls.set(calls.get() + 1);
        let mut temporary = Field::zeros_like(a);
        step(a, &mut temporary, *gain, *shift);
        step(&temporary, b, 1.0, 0);
        step(b, a, 1.0, 0);
    });
    let mut state = pair(&on);
    let mut run = |state: &mut Pair| {
        graph.run(state).unwrap();
        assert!(graph.is_captured());
        (state.a.get([299]), calls.get())
    };
    assert_eq!([(); 3].map(|()| run(&mut state)), [(3.0, 1), (6.0, 1), (9.0, 1)]);
    state.a.set([299], 0.0);
    assert_eq!(run(&mut state), (3.0, 1));
    state.gain = 2.0;
    assert_eq!([(); 2].map(|()| run(&mut state)), [(9.0, 2), (21.0, 2)]);
    let before = state.a.clone();
    assert_eq!((run(&mut state), before.get([299])), ((45.0, 3), 21.0));

    state.shift = 1;
    for _ in 0..2 {
        graph.run(&mut state).unwrap();
        assert!(on.device.sync().unwrap_err().to_string().contains("index [300]"));
    }
    assert_eq!(calls.get(), 4);
}

#[test]
fn what_a_replay_would_get_wrong_is_not_captured() {
    let on = gpu!();
    let closures: [fn(&mut Pair); 3] = [
        |pair| add_first(&pair.a, &mut pair.b),
        |pair| pair.b.set([0], pair.a.get([0]) + pair.b.get([0])),
        |pair| {
            step(&pair.a, &mut pair.b, 2.0, 0);
            std::mem::swap(&mut pair.a, &mut pair.b);
        },
    ];
    for closure in closures {
        let (mut graph, mut states) = (Graph::new(closure), [pair(&on), pair(&Target::checked())]);
        for turn in 0..4 {
            states.iter_mut().for_each(|state| state.a.set([0], turn as f32));
            graph.run(&mut states[0]).unwrap();
            closure(&mut states[1]);
            assert!(!graph.is_captured());
        }
        assert!(states[0].a == states[1].a && states[0].b == states[1].b);
    }
}

#[test]
fn a_field_outside_the_state_is_never_written_by_a_replay() {
    let on = gpu!();
    let (outside, mut state) = (std::cell::RefCell::new(on.zeros([300])), on.zeros([300]));
    let mut graph = Graph::new(|state: &mut Field<f32, 1>| step(state, &mut outside.borrow_mut(), 1.0, 0));
    for turn in 0..3 {
        state.fill(turn as f32);
        graph.run(&mut state).unwrap();
        assert_eq!((graph.is_captured(), outside.borrow().get([0])), (false, turn as f32 + 1.0));
    }
}

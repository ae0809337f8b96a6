//! Names that the macros could mistake: raw ones, capitals, and those of the standard library or of generated code.

#![allow(dead_code, non_snake_case, clippy::upper_case_acronyms)]

use fieldloom::prelude::*;

use crate::support::*;

struct Option;
struct Send;
struct Sync;
struct Sized;
struct Fn;
const M: i32 = 3;

#[derive(Clone, Copy, Element)]
struct Box {
    r#type: i32,
    value: i32,
}

#[derive(Clone, Copy, Element)]
struct V2<M>(M, M);

#[derive(Clone, Copy, Element)]
enum T {
    V(Box),
    R,
}

#[derive(Args)]
struct Scene {
    binder: Field<i32, 1>,
    bounds: Box,
}

#[func]
impl Box {
    fn r#move(&mut self, cx: i32) {
        self.r#type += cx;
    }
}

twice! {
    fn value / value_by_rust(result: Box, i: i32) -> i32 {
        let (mut whole, J) = (result, i % M);
        whole.r#move(J);
        let V2(part, _) = V2(if J == 0 { T::R } else { T::V(whole) }, T::R);
        match part {
            T::V(J) => J.r#type * J.r#value,
            T::R => J - 1,
        }
    }
}

#[kernel]
fn r#loop(scene: &mut Scene) {
    for i in scene.binder.indices() {
        scene.binder[i] = value(scene.bounds, i);
    }
}

#[test]
fn names_mean_what_they_mean_in_rust() {
    each_device(|on| {
        let mut scene = Scene { binder: on.zeros([40]), bounds: Box { r#type: 5, value: 7 } };
        r#loop(&mut scene);
        assert_cells(&scene.binder, |[i]| value_by_rust(scene.bounds, i));
    });
}

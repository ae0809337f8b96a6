use fieldloom::prelude::*;

#[derive(Clone, Copy)]
struct Colour(f32);

#[derive(Clone, Copy, Element)]
struct Sphere {
    radius: f32,
    colour: Colour,
}

fn main() {}

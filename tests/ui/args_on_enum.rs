use fieldloom::prelude::*;

#[derive(Args)]
enum Source {
    Uniform(f32),
    Sampled(Field<f32, 1>),
}

fn main() {}

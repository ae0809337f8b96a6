use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Clock(f32);

#[func]
impl Clock {
    fn tick(&mut self) {
        self.0 += 1.0;
    }
}

#[derive(Args)]
struct World {
    x: Field<f32, 1>,
    clock: Clock,
}

#[kernel]
fn step(world: &mut World) {
    world.clock.tick();
}

fn main() {}

use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Counter(i32);

#[func]
impl Counter {
    fn next(&mut self) -> i32 {
        self.0 += 1;
        self.0
    }

    fn plus(self, other: i32) -> i32 {
        self.0 + other
    }

    fn sum_of_two(&mut self) -> i32 {
        self.plus(self.next())
    }
}

fn main() {}

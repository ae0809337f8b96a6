use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Counter(i32);

#[func]
impl Counter {
    fn next(&mut self) -> i32 {
        self.0 += 1;
        self.0
    }
}

#[kernel]
fn number(a: &mut Field<i32, 1>) {
    let mut counter = Counter(0);
    for i in a.indices() {
        a[i] = counter.next();
    }
}

fn main() {}

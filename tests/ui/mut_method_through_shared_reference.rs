use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Counter(i32);

#[func]
impl Counter {
    fn bump(&mut self) {
        self.0 += 1;
    }
}

#[kernel]
fn bump_all(counters: &Field<Counter, 1>) {
    for i in counters.indices() {
        counters[i].bump();
    }
}

fn main() {}

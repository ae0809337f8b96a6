//! Writes that go through a pattern or a method's receiver, and the order in which a call reads them.

use fieldloom::prelude::*;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Shape {
    Disc(i32),
    Square { side: i32 },
    Strip([i32; 4]),
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Counter(i32);

#[func]
trait Source {
    fn next(&mut self) -> i32;

    fn two(&mut self) -> i32 {
        10 * self.next() + self.next()
    }
}

#[func]
impl Source for Counter {
    fn next(&mut self) -> i32 {
        self.0 += 1;
        self.0
    }
}

#[func]
impl Counter {
    fn peek(&self) -> i32 {
        self.0
    }

    fn add(&mut self, by: i32) {
        self.0 += by;
    }

    fn before(self, digit: i32) -> i32 {
        10 * self.0 + digit
    }
}

#[func]
fn peek_at(counter: &Counter) -> i32 {
    counter.0
}

#[func]
fn draw<S: Source>(source: &mut S) -> i32 {
    if source.next() % 2 == 0 { source.two() } else { 0 }
}

twice! {
    fn grow / grow_by_rust(shape: &mut Shape) -> i32 {
        match shape {
            Shape::Disc(size) | Shape::Square { side: size } => *size += 100,
            Shape::Strip([first, .., inner, last]) => (*first, *inner) = (*last, -*first),
        }
        match *shape {
            Shape::Strip([x, 0, ..] | [.., x]) => {
                let mut pair = [x, 1];
                let [ref mut left, right] = pair;
                *left += right;
                pair[0]
            }
            Shape::Disc(x) | Shape::Square { side: x } if x % 2 == 0 => x,
            _ => match (shape_size(shape) % 5, 3) {
                (x, _) | (_, x) if x > 2 => x,
                _ => -1,
            },
        }
    }

    fn count / count_by_rust(counter: &mut Counter) -> i32 {
        counter.add(counter.peek() + peek_at(counter));
        let mut local = *counter;
        local.add(local.peek());
        let digits = counter.before({
            counter.0 += 1;
            7
        });
        digits + local.0
    }
}

#[func]
fn shape_size(shape: &Shape) -> i32 {
    if let Shape::Disc(size) | Shape::Square { side: size } = shape { *size } else { 0 }
}

fn shape(i: i32) -> Shape {
    [Shape::Disc(i), Shape::Square { side: i }, Shape::Strip([i, 1, 2, 3])][scrambled(i, 3) as usize]
}

#[kernel]
fn change(shapes: &mut Field<Shape, 1>, counters: &mut Field<Counter, 1>, out: &mut Field<[i32; 3], 1>) {
    for i in shapes.indices() {
        let [grown, counted, drawn] = &mut out[i];
        *grown = grow(&mut shapes[i]);
        *counted = count(&mut counters[i]);
        *drawn = draw(&mut counters[i]);
    }
}

#[test]
fn writes_through_patterns_and_receivers_are_kept_and_in_order() {
    let expected = |i| {
        let (mut shape, mut counter) = (shape(i), Counter(i));
        let (grown, counted, next) = (grow_by_rust(&mut shape), count_by_rust(&mut counter), counter.0 + 1);
        let (drawn, last) = if next % 2 == 0 { (10 * (next + 1) + next + 2, next + 2) } else { (0, next) };
        (shape, Counter(last), [grown, counted, drawn])
    };
    each_device_and_length(|on, n| {
        let (mut shapes, mut counters) = (on.field([n], |[i]| shape(i)), on.field([n], |[i]| Counter(i)));
        let mut out = on.zeros([n]);
        change(&mut shapes, &mut counters, &mut out);
        assert_cells(&shapes, |[i]| expected(i).0);
        assert_cells(&counters, |[i]| expected(i).1);
        assert_cells(&out, |[i]| expected(i).2);
    });
}

#[func]
trait Sink {
    fn put(&mut self, i: i32);
}

#[derive(Args)]
struct Parities(Field<i32, 1>);

#[func]
impl Sink for Parities {
    fn put(&mut self, i: i32) {
        self.0[i % 2] += 1;
    }
}

#[kernel]
fn pour<S: Sink + fieldloom::Args>(sink: &mut S, n: i32) {
    for i in 0..n {
        sink.put(i);
    }
}

#[test]
fn a_kernel_writes_through_a_type_parameter() {
    each_device_and_length(|on, n| {
        let mut parities = Parities(on.zeros([2]));
        pour(&mut parities, n as i32);
        assert_cells(&parities.0, |[k]| (n as i32 + 1 - k) / 2);
    });
}

#[derive(Args)]
struct Borrower<'a>(&'a Field<i32, 1>);

#[kernel]
fn overwrite(borrower: &mut Borrower) {
    for i in borrower.0.indices() {
        borrower.0[i] = 1;
    }
}

#[test]
fn a_field_that_is_held_by_shared_reference_is_not_written() {
    each_device(|on| {
        let a = on.zeros([40]);
        assert_faults(&["`overwrite`", "holds by `&`"], || overwrite(&mut Borrower(&a)));
        assert_cells(&a, |_| 0);
    });
}

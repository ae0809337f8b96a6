//! Streams and threads never change a result.

use fieldloom::Stream;
use fieldloom::prelude::*;

#[kernel]
fn add(from: &Field<i32, 1>, to: &mut Field<i32, 1>, shift: i32) {
    for i in to.indices() {
        to[i] += from[i + shift];
    }
}

#[test]
fn fields_pass_between_streams_in_the_order_of_the_calls() {
    let on = gpu!();
    let streams = [(); 3].map(|()| Stream::new(&on.device).unwrap());
    let (mut a, mut b, mut expected) = (on.field([1000], |_| 1), on.zeros([1000]), (1, 0));
    for turn in 0..20 {
        streams[turn % 3].run(|| add(&a, &mut b, 0));
        streams[(turn + 1) % 3].run(|| add(&b, &mut a, 0));
        expected = (2 * expected.0 + expected.1, expected.0 + expected.1);
    }
    assert_eq!((a.to_vec(), b.to_vec()), (vec![expected.0; 1000], vec![expected.1; 1000]));
}

#[test]
fn memory_that_one_stream_still_reads_is_not_handed_to_another() {
    let on = gpu!();
    let (side, mut sum) = (Stream::new(&on.device).unwrap(), on.zeros([1000]));
    for turn in 0..20 {
        let mut part = on.zeros([1000]);
        part.fill(turn);
        side.run(|| add(&part, &mut sum, 0));
    }
    assert_eq!(sum.to_vec(), [190; 1000]);
}

#[test]
fn a_stream_reports_its_own_faults() {
    let on = gpu!();
    let (side, from, mut to) = (Stream::new(&on.device).unwrap(), on.zeros([4]), on.zeros([4]));
    side.run(|| add(&from, &mut to, 1));
    on.device.sync().unwrap();
    assert!(side.sync().unwrap_err().to_string().contains("index [4]"));
    side.sync().unwrap();
}

#[kernel]
fn count(n: i32, total: &mut Field<i32, 0>) {
    for _ in 0..n {
        total[[]] += 1;
    }
}

/// The thread's queue goes with its thread-locals, and freeing that waits for every other queue.
#[test]
fn a_thread_ends_while_another_has_launches_waiting() {
    let on = gpu!();
    let (mut total, turn) = (on.zeros([]), std::sync::Barrier::new(2));
    let shared = std::sync::Mutex::new(&mut total);
    std::thread::scope(|scope| {
        let other = scope.spawn(|| {
            count(1000, &mut shared.lock().unwrap());
            on.device.sync().unwrap();
            turn.wait();
            turn.wait();
        });
        turn.wait();
        count(1000, &mut shared.lock().unwrap());
        turn.wait();
        other.join().unwrap();
    });
    assert_eq!(total.get([]), 2000);
}

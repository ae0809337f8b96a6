//! Small launches run on their caller. This has a process to itself, because it looks at the global pool.

use fieldloom::prelude::*;

#[kernel]
fn add_and_sum(by: f32, a: &mut Field<f32, 1>) -> f32 {
    let mut sum = 0.0;
    for i in a.indices() {
        a[i] += by;
        sum += a[i];
    }
    sum
}

#[test]
fn small_launches_never_start_the_pool() {
    for simd in Simd::available() {
        let mut a = Field::builder([256]).device(&Device::cpu_with(simd).unwrap()).build().unwrap();
        for launches in 1..=1000 {
            assert_eq!(add_and_sum(1.0, &mut a), 256.0 * launches as f32);
        }
    }
    // The global pool can be set up only while nothing has used it.
    rayon::ThreadPoolBuilder::new().build_global().expect("a launch started rayon's threads");
}

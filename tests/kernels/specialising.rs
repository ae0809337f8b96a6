//! What constants do to a kernel, and what its attributes do.

use fieldloom::prelude::*;

use crate::support::*;

/// Only this kernel holds the two texts, so the executable shows which arms were compiled.
#[kernel]
fn guarded<const LOUD: bool, const N: usize>(a: &mut Field<i32, 1>) {
    for i in a.indices() {
        if LOUD {
            assert!(a[i] >= 0, "an arm that is never compiled");
        } else if N > 2 && !LOUD {
            assert!(a[i] >= 0, "an arm that is always compiled");
            if N == 3 {
                continue;
            }
        }
        a[i] += 1;
    }
}

#[test]
fn a_branch_on_a_constant_leaves_no_code_behind() {
    each_device(|on| {
        let mut a = on.zeros([40]);
        guarded::<false, 3>(&mut a);
        guarded::<false, 4>(&mut a);
        assert_cells(&a, |_| 1);
    });
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let holds = |backwards: &str| {
        let text: Vec<u8> = std::hint::black_box(backwards).bytes().rev().collect();
        program.windows(text.len()).any(|window| window == text)
    };
    assert!(holds("delipmoc syawla si taht mra na"));
    assert!(!holds("delipmoc reven si taht mra na"));
}

const TAPS: usize = 5;

#[kernel]
fn unrolled<const N: usize>(a: &mut Field<[i32; 3], 1>) {
    for i in a.indices() {
        let mut sums = [0; 3];
        #[unroll]
        for k in (0..N).rev() {
            if k as i32 == i % 16 {
                break;
            }
            #[unroll]
            for tap in 1..=TAPS as i32 - 2 {
                if (tap + i) % 2 == 0 {
                    continue;
                }
                sums[k % 3] = sums[k % 3] % 1000 * 2 + tap;
            }
        }
        a[i] = sums;
    }
}

#[test]
fn unrolling_over_constants_changes_no_result() {
    fn check<const N: usize>(on: &Target) {
        let mut a = on.zeros([70]);
        unrolled::<N>(&mut a);
        assert_cells(&a, |[i]| {
            let mut sums = [0; 3];
            for k in (0..N).rev().take_while(|&k| k as i32 != i % 16) {
                for tap in (1..=3).filter(|tap| (tap + i) % 2 != 0) {
                    sums[k % 3] = sums[k % 3] % 1000 * 2 + tap;
                }
            }
            sums
        });
    }
    each_device(|on| {
        check::<0>(on);
        check::<7>(on);
        check::<300>(on);
    });
}

/// Public, so that `missing_docs` shows whether the comments survive.
#[deny(missing_docs)]
pub mod documented {
    use fieldloom::prelude::*;

    /// Returns one.
    #[kernel]
    #[cfg(test)]
    pub fn chosen() -> i32 {
        helper()
    }

    #[kernel]
    #[cfg(not(test))]
    pub fn chosen() -> i32 {
        does_not_exist()
    }

    /// Returns one.
    #[func]
    #[cfg(test)]
    pub fn helper() -> i32 {
        Pair { a: 1, b: 2 }.first()
    }

    #[func]
    #[cfg(not(test))]
    pub fn helper() -> i32 {
        2
    }

    /// Two numbers.
    #[derive(Clone, Copy, Element)]
    pub struct Pair {
        /// The first.
        pub a: i32,
        b: i32,
        #[cfg(not(test))]
        c: String,
    }

    #[func]
    impl Pair {
        /// Returns the first.
        #[cfg(test)]
        pub fn first(self) -> i32 {
            self.b - self.a
        }

        #[cfg(not(test))]
        pub fn first(self) -> i32 {
            self.c
        }
    }
}

#[test]
fn visibility_and_cfg_survive() {
    assert_eq!((documented::chosen(), documented::helper()), (1, 1));
}

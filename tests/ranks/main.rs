//! Domains. Each case runs in this process as one rank, and under `mpirun` on several.

mod derivatives;
mod failures;
mod fields;
mod files;
mod halos;
mod mpirun;
mod reductions;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

macro_rules! cases {
    ($($module:ident::$case:ident,)*) => {
        mod alone {
            $(#[test]
            fn $case() {
                crate::$module::$case();
            })*
        }

        /// One job runs them all, since it takes longer to start than they do.
        #[test]
        #[ignore = "other tests run it under mpirun"]
        fn every_case() {
            $($module::$case();)*
            println!("\nall cases passed on one of {} ranks", world().ranks());
        }
    };
}

cases! {
    halos::every_halo_cell_gets_the_cell_that_it_stands_for,
    halos::overlapped_work_takes_each_cell_once_and_sees_the_halo,
    fields::kernels_see_the_whole_grid,
    fields::expressions_work_cell_by_cell,
    fields::what_would_mistake_a_part_for_the_whole_refuses,
    reductions::values_and_fields_are_combined,
    reductions::every_rank_gets_the_same_bits,
    files::a_checkpoint_is_the_file_of_one_process,
    files::a_failure_reaches_every_rank_and_spares_the_old_file,
    files::a_long_message_arrives_whole,
    derivatives::all_derivatives_agree_with_finite_differences,
    derivatives::ranks_may_differ_in_what_is_tracked,
    derivatives::ranks_may_differ_in_their_memory_limits,
    derivatives::a_failure_on_the_way_back_reaches_every_rank,
    derivatives::a_gradient_that_would_depend_on_the_ranks_is_refused,
    failures::a_bad_domain_is_an_error_on_every_rank,
}

#[test]
#[ignore = "another test runs it under mpirun"]
fn halos_only() {
    halos::every_halo_cell_gets_the_cell_that_it_stands_for();
    reductions::every_rank_gets_the_same_bits();
    println!("\nall cases passed on one of {} ranks", world().ranks());
}

fn passes(ranks: usize, test: &str) {
    let (Some(mut job), folder) = (mpirun::this_test(ranks, test), tempfile::tempdir().unwrap()) else {
        return;
    };
    let output = job.env(files::FOLDER, folder.path()).output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let passed = out.matches(&format!("all cases passed on one of {ranks} ranks")).count();
    assert!(output.status.success() && passed == ranks, "{out}\n{errors}");
}

#[test]
fn on_two_ranks() {
    passes(2, "every_case");
}

#[test]
fn on_three_ranks() {
    passes(3, "every_case");
}

#[test]
fn on_four_ranks() {
    passes(4, "every_case");
}

#[test]
fn on_eight_ranks_which_cut_three_axes() {
    passes(8, "halos_only");
}

/// A domain for asking about the ranks.
fn world() -> fieldloom::distributed::Domain<1> {
    fieldloom::distributed::Domain::builder([64]).build().unwrap()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, impl Display>, words: &str) {
    let message = outcome.err().expect("it succeeded").to_string();
    assert!(message.contains(words), "{message}");
}

#[track_caller]
fn assert_panics<T>(work: impl FnOnce() -> T, words: &str) {
    assert_fails(
        catch_unwind(AssertUnwindSafe(work)).map_err(|panic| panic.downcast::<String>().unwrap()),
        words,
    );
}

/// Every index that a field stores, in row-major order.
fn stored<T, const N: usize>(field: &fieldloom::Field<T, N>) -> Vec<[i32; N]> {
    let index = |mut position: usize| {
        let mut index = field.offset();
        for (at, length) in index.iter_mut().zip(field.shape()).rev() {
            (*at, position) = (*at + (position % length) as i32, position / length);
        }
        index
    };
    (0..field.len()).map(index).collect()
}

use fieldloom::distributed::Domain;
use fieldloom::prelude::*;

use crate::{assert_fails, mpirun, world};

pub fn a_bad_domain_is_an_error_on_every_rank() {
    let (rank, ranks) = (world().rank(), world().ranks());
    assert_fails(
        Domain::builder([3 * ranks - 1]).halo(3).periodic([true]).build(),
        "the halo of 3 along axis 0 is wider",
    );
    assert_fails(Domain::builder([ranks - 1]).halo(0).build(), "leaves a rank no cells");
    assert_fails(Domain::builder([50, 50]).split([0, 5]).build(), "does not fit");
    if ranks > 1 {
        let odd = usize::from(rank == 1);
        let words = "rank 0 has shape [20, 30], halo [1, 1], but rank 1 has";
        assert_fails(Domain::builder([20, 30 + odd]).build(), &format!("{words} shape [20, 31]"));
        assert_fails(
            Domain::builder([20, 30]).halo(1 + odd).build(),
            &format!("{words} shape [20, 30], halo [2, 2]"),
        );
        assert_fails(
            if odd == 1 {
                Domain::builder([20]).build().map(drop)
            } else {
                Domain::builder([20, 30]).build().map(drop)
            },
            words,
        );
    }
}

const MISHAP: &str = "RANKS_MISHAP";

/// The last rank goes astray, while the others exchange a field.
#[test]
#[ignore = "the other test runs it under mpirun"]
fn astray() {
    let (domain, twin, mishap) = (world(), world(), std::env::var(MISHAP).unwrap());
    let mut u = domain.zeros::<f32>();
    if mishap == "parameter" {
        drop(domain.share(&Field::scalar(domain.rank() as f32)));
    }
    if domain.rank() + 1 == domain.ranks() {
        match &*mishap {
            "panic" => drop(u.get([1000])),
            "return" => return,
            "type" => domain.exchange(&mut domain.zeros::<i32>()),
            "domain" => twin.exchange(&mut u),
            "tape" => drop(Tape::record(|| domain.exchange(&mut u))),
            _ => drop(domain.sum(1.0f32)),
        }
    } else if mishap == "panic" && domain.rank() == 0 {
        // A rank that is busy is ended too.
        loop {
            std::thread::park();
        }
    }
    domain.exchange(&mut u);
    domain.sum(0);
    println!("\nnothing stopped it");
}

#[test]
fn a_rank_that_goes_astray_ends_the_job_and_says_why() {
    for (mishap, words) in [
        ("panic", &["index [1000] is out of range", "rank 2 of 3 has failed"][..]),
        ("return", &["the ranks disagree", "is at the end of the program"]),
        ("type", &["is at `exchange` of `i32`", "is at `exchange` of `f32`"]),
        ("domain", &["`f32` in domain 1 (", "`f32` in domain 2 ("]),
        ("tape", &["the ranks disagree", "on a tape"]),
        ("call", &["is at `sum` of `f32`", "is at `exchange` of `f32`"]),
        ("parameter", &["needs the same values on every rank"]),
    ] {
        let Some(mut job) = mpirun::this_test(3, "failures::astray") else { return };
        let output = job.env(MISHAP, mishap).output().unwrap();
        let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        let has_ended =
            !output.status.success() && !errors.contains("time limit") && !out.contains("nothing stopped it");
        assert!(has_ended && words.iter().all(|words| errors.contains(words)), "{mishap}: {out}\n{errors}");
    }
}

use fieldloom::prelude::*;

use crate::world;

pub fn values_and_fields_are_combined() {
    let domain = world();
    let (rank, ranks) = (domain.rank() as i32, domain.ranks() as i32);
    assert_eq!(domain.sum(rank + 1), ranks * (ranks + 1) / 2);
    assert_eq!(domain.sum(200u8), (200 * ranks) as u8);
    assert_eq!(domain.min(ivec2(rank - 1, -rank)), ivec2(-1, 1 - ranks));
    assert_eq!(domain.max(dvec2(f64::from(rank), -f64::from(rank) - 1.0)), dvec2(f64::from(ranks - 1), -1.0));
    assert_eq!(domain.max(u64::MAX - rank as u64), u64::MAX);
    for spoiler in 0..ranks {
        let value = if rank == spoiler { f32::NAN } else { 1.0 };
        assert!(domain.min(value).is_nan() && domain.max(value).is_nan());
    }

    let own = Field::from_fn([3], |[k]| ivec2(k * rank, 1)).to_layout(Layout::Aos).unwrap();
    let [mut sums, mut least, mut most] = [(); 3].map(|()| own.clone());
    domain.sum_field(&mut sums);
    domain.min_field(&mut least);
    domain.max_field(&mut most);
    assert_eq!(sums, Field::from_fn([3], |[k]| ivec2(k * ranks * (ranks - 1) / 2, ranks)));
    assert_eq!(least, Field::filled([3], ivec2(0, 1)));
    assert_eq!(most, Field::from_fn([3], |[k]| ivec2(k * (ranks - 1), 1)));
    assert_eq!(own.get([2]), ivec2(2 * rank, 1));
}

pub fn every_rank_gets_the_same_bits() {
    let domain = world();
    for seed in 0..20 {
        let term = |rank: usize| Rng::new(seed, rank as i32).normal::<f32>() * 10f32.powi(rank as i32 % 4);
        let (sum, exact) = (
            domain.sum(term(domain.rank())),
            (0..domain.ranks()).map(|rank| f64::from(term(rank))).sum::<f64>(),
        );
        assert_eq!(domain.min(sum.to_bits()), domain.max(sum.to_bits()));
        assert!((f64::from(sum) - exact).abs() < 2e-3, "{sum} is not {exact}");
    }
    let zero = domain.min(if domain.rank().is_multiple_of(2) { 0.0f32 } else { -0.0 }).to_bits();
    assert_eq!(domain.min(zero), domain.max(zero));
}

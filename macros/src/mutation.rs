//! Damaged programs must give errors, and never a panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use crate::signature::Kind;
use crate::{derive, items};

/// A xorshift generator, so that every run sees the same programs.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % bound
    }
}

fn programs() -> Vec<TokenStream> {
    vec![
        quote! {
            fn k<T: Real, const N: usize>(l: &mut [Level<T>], a: &mut Field<P, 2>, n: i32) -> T {
                let mut sum = 0.0;
                #[repeat] for t in 0..n {
                    #[shared(a)] for [i, j] in a.interior(1) {
                        a[[i, j]].x += l[t].r[i] * 2;
                        sum = sum.max(a[[j, i]].r#move(n));
                        'n: for (q, _) in l[t].grid.near::<T>(i, 0.5) { if q == j { break 'n; } }
                        #[unroll] for k in ndrange([0..2, 0..N]) { if N > 2 { continue; } }
                    }
                }
                sum
            }
        },
        quote! {
            fn f(m: &mut M, (a, mut b): (i32, Option<f32>)) -> Option<f32> {
                match m { M::A(x, ..) | M::B { x } if a > 0 => *x += b?, M::C([p, .., q @ 1..=3]) => {} _ => {} }
                let Some(c) = b.take() else { return None };
                'l: while let Some(d) = g(c) && d > 0.5 { if matches!(a, 1 | K) { break 'l; } }
                assert_eq!(a, -1, "{a:w$} {}", b.expect("set"));
                Some(P { c, ..P::default() }.c as f32)
            }
        },
        quote! {
            impl<T: Real> Force<T> for Spring {
                const K: i32 = 1;
                fn at(&mut self, x: T) -> T { let y; [y, _] = [x; 2]; self.push(self.top() - y * x) }
            }
        },
        quote!(
            trait Scene: Sized {
                fn hit(&self, r: Ray) -> f32;
                fn far() -> f32 {
                    f32::max(1.0, 2.0)
                }
            }
        ),
        quote!(
            enum E<T: Scalar = f32, const N: usize = 2>
            where
                T: Real,
            {
                A = 1,
                B([T; N], u8),
                C { r#in: T },
            }
        ),
        quote!(
            pub struct S<'a, T>(pub &'a mut Field<T, 1>, &'a [Level], Vec<Level>, f32);
        ),
        quote!(
            struct S {
                a: f32,
                pub b: (Vec3, Option<u8>),
            }
        ),
    ]
}

fn all_trees(tokens: TokenStream, trees: &mut Vec<TokenTree>) {
    for tree in tokens {
        if let TokenTree::Group(group) = &tree {
            all_trees(group.stream(), trees);
        }
        trees.push(tree);
    }
}

/// Puts `new` in the place of the tree that `skip` others precede.
fn replaced(tokens: TokenStream, skip: &mut isize, new: &TokenStream) -> TokenStream {
    let replace = |tree| {
        *skip -= 1;
        match tree {
            _ if *skip == -1 => new.clone(),
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), replaced(group.stream(), skip, new)).into_token_stream()
            }
            leaf => leaf.into(),
        }
    };
    tokens.into_iter().map(replace).collect()
}

/// Whether any of the four macros accepts a program.
fn is_accepted(program: &TokenStream) -> bool {
    if let Ok(input) = syn::parse2(program.clone()) {
        return derive::element(&input).is_ok() | derive::args(&input).is_ok();
    }
    let expand = |kind| items::expand(TokenStream::new(), program.clone(), kind).to_string();
    [Kind::Kernel, Kind::Func].map(expand).iter().any(|output| !output.contains("compile_error"))
}

#[test]
fn damaged_programs_are_refused_without_a_panic() {
    let (programs, mut random, mut spare) = (programs(), Random(0x9e37_79b9_7f4a_7c15), Vec::new());
    for program in &programs {
        assert!(is_accepted(program), "refused before any damage: {program}");
        all_trees(program.clone(), &mut spare);
    }
    let (rounds, mut accepted) = (3000, 0);
    for round in 0..rounds {
        let mut program = programs[round % programs.len()].clone();
        for _ in 0..=random.below(2) {
            let mut trees = Vec::new();
            all_trees(program.clone(), &mut trees);
            let new = (0..[0, 1, 1, 1, 2][random.below(5)]).map(|_| spare[random.below(spare.len())].clone());
            let new = new.collect();
            program = replaced(program, &mut (random.below(trees.len()) as isize), &new);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| is_accepted(&program)));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("a macro panicked on: {program}")));
    }
    // Otherwise the damage would reach only the parser, or nothing.
    assert!((rounds / 30..rounds / 2).contains(&accepted), "{accepted} of {rounds} were accepted");
}

//! Damaged programs must give errors, and never a panic, a hang or output that is not Rust.
//!
//! `MUTANTS` sets how many are tried, `MUTANTS_SEED` picks others, and `MUTANTS_FROM` names one more file to take programs from.

use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item};

use crate::signature::Kind;
use crate::{derive, items};

/// A thousand times what a mutant takes.
const HANG: Duration = Duration::from_secs(120);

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

/// The items in Rust source that one of our macros is on.
struct Marked(Vec<TokenStream>);

impl VisitMut for Marked {
    fn visit_item_mut(&mut self, item: &mut Item) {
        visit_mut::visit_item_mut(self, item);
        let (Item::Fn(syn::ItemFn { attrs, .. })
        | Item::Impl(syn::ItemImpl { attrs, .. })
        | Item::Trait(syn::ItemTrait { attrs, .. })
        | Item::Struct(syn::ItemStruct { attrs, .. })
        | Item::Enum(syn::ItemEnum { attrs, .. })) = item
        else {
            return;
        };
        let is_ours = |attr: &Attribute| {
            let text = attr.meta.to_token_stream().to_string();
            ["kernel", "func"].iter().any(|name| attr.path().is_ident(name))
                || attr.path().is_ident("derive") && (text.contains("Element") || text.contains("Args"))
        };
        if attrs.iter().any(is_ours) {
            attrs.retain(|attr| !is_ours(attr) && !attr.path().is_ident("doc"));
            self.0.push(item.to_token_stream());
        }
    }
}

impl Marked {
    fn search(&mut self, path: &Path) {
        if let Ok(entries) = path.read_dir() {
            let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
            paths.sort();
            paths.iter().for_each(|path| self.search(path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let file = syn::parse_file(&std::fs::read_to_string(path).unwrap());
            file.into_iter().for_each(|mut file| self.visit_file_mut(&mut file));
        }
    }
}

/// Whether any of the four macros accepts a program.
fn is_accepted(options: &TokenStream, program: &TokenStream) -> bool {
    let outputs = match syn::parse2::<syn::DeriveInput>(program.clone()) {
        // Syn takes `_` for a member's name, but rustc stops there and runs no derive.
        Ok(_) if program.to_string().contains(" _ :") => return false,
        Ok(input) => [derive::element(&input), derive::args(&input)]
            .map(|output| output.unwrap_or_else(syn::Error::into_compile_error)),
        Err(_) => [(options.clone(), Kind::Kernel), (TokenStream::new(), Kind::Func)]
            .map(|(options, kind)| items::expand(options, program.clone(), kind)),
    };
    let is_clean = |output: TokenStream| {
        let is_clean = !output.to_string().contains("compile_error");
        assert!(!is_clean || syn::parse2::<syn::File>(output).is_ok(), "the output is not Rust");
        is_clean
    };
    outputs.map(is_clean).contains(&true)
}

/// Runs `work`, which says what it is about to expand, and names that if it panics or hangs.
fn watched(work: impl FnOnce(&dyn Fn(String)) + Send + 'static) {
    let (sender, receiver) = channel();
    // As much stack as rustc gives a macro.
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    let worker = thread.spawn(move || work(&|what| sender.send(what).unwrap())).unwrap();
    let mut latest = String::new();
    loop {
        match receiver.recv_timeout(HANG) {
            Ok(what) => latest = what,
            Err(RecvTimeoutError::Timeout) => panic!("a macro hangs on: {latest}"),
            Err(RecvTimeoutError::Disconnected) => {
                return assert!(worker.join().is_ok(), "failed on: {latest}");
            }
        }
    }
}

fn damaged(mut program: TokenStream, spare: &[TokenTree], random: &mut Random) -> TokenStream {
    for _ in 0..=random.below(2) {
        let mut trees = Vec::new();
        all_trees(program.clone(), &mut trees);
        let Some(count) = std::num::NonZero::new(trees.len()) else { break };
        // The program's own names and blocks get further than a stranger's.
        let from = [&trees, spare][random.below(2)];
        let new =
            (0..[0, 1, 1, 1, 2][random.below(5)]).map(|_| from[random.below(from.len())].clone()).collect();
        program = replaced(program, &mut (random.below(count.get()) as isize), &new);
    }
    program
}

#[test]
fn damaged_programs_are_refused_without_a_panic() {
    watched(|announce| {
        let setting = |name, unset: usize| std::env::var(name).map_or(unset, |text| text.parse().unwrap());
        let (rounds, seed) = (setting("MUTANTS", 1500), setting("MUTANTS_SEED", 0));
        let mut random = Random(0x9e37_79b9_7f4a_7c15 ^ seed as u64);
        let (dense, mut found) = (programs(), Marked(Vec::new()));
        for folder in ["examples", "tests/kernels", "tests/derivatives", "tests/ui", "runtime/math"] {
            found.search(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder));
        }
        assert!(found.0.len() > 300, "only {} programs were found", found.0.len());
        std::env::var_os("MUTANTS_FROM").into_iter().for_each(|path| found.search(path.as_ref()));

        let options = [quote!(), quote!(grad), quote!(dual), quote!(grad, dual)];
        let mut spare = Vec::new();
        for program in &dense {
            assert!(is_accepted(&options[3], program), "refused before any damage: {program}");
            all_trees(program.clone(), &mut spare);
        }
        let mut accepted = 0;
        for round in 0..rounds {
            let from = [&dense, &found.0][round % 2];
            let program = damaged(from[random.below(from.len())].clone(), &spare, &mut random);
            let mut options = options[random.below(options.len())].clone();
            if random.below(20) == 0 {
                options = damaged(quote!(grad, adjoint = rule::<T>), &spare, &mut random);
                announce(format!("#[func({options})] {program}"));
                items::expand(options.clone(), program.clone(), Kind::Func);
            }
            announce(format!("#[kernel({options})] {program}"));
            accepted += usize::from(is_accepted(&options, &program));
        }
        println!("{accepted} of {rounds} mutants of {} programs were accepted", dense.len() + found.0.len());
        // Otherwise the damage would reach only the parser, or nothing.
        assert!((rounds / 30..rounds / 2).contains(&accepted));
    });
}

fn expanded(options: TokenStream, body: &str) -> String {
    let kernel =
        format!("fn k(a: &mut Line) {{ for i in a.indices() {{ let mut x = a[i]; {body} a[i] = x; }} }}");
    items::expand(options, kernel.parse().unwrap(), Kind::Kernel).to_string()
}

#[test]
fn nesting_is_accepted_up_to_its_limits_and_refused_beyond() {
    watched(|announce| {
        // What comes first, is repeated, comes in the middle, is repeated, and comes last; and the limit.
        for (start, open, middle, close, end, limit) in [
            ("", "if x > 1.0 {", "x = 0.0;", "}", "", 100),
            ("", "for _ in 0..i {", "x = 0.0;", "}", "", 100),
            ("x =", "(", "x", ")", ";", 100),
            ("x = x", "+ x", "", "", ";", 990),
            ("x = x", ".abs()", "", "", ";", 990),
            ("x =", "- ", "x", "", ";", 990),
            ("", "if i == 1 { x = 0.0; } else ", "{}", "", "", 280),
            ("match i {", "1 => x = 0.0,", "_ => {}", "", "}", 280),
        ] {
            for (count, is_refused) in [(limit, false), (2 * limit, true), (5000, true)] {
                announce(format!("{count} of `{open}`"));
                let body = [start, &open.repeat(count), middle, &close.repeat(count), end].concat();
                let output = expanded(quote!(), &body);
                assert_eq!(output.contains("nested too deeply"), is_refused);
                assert!(output.contains("fn k") && output.contains("compile_error") == is_refused);
            }
        }
    });
}

#[test]
fn an_adjoint_grows_no_faster_than_the_square_of_its_depth() {
    for open in ["if x > 1.0 {", "for _ in 0..i {", "while x > 1.0 { if x > 2.0 { break; }"] {
        let size = |depth| {
            expanded(
                quote!(grad),
                &[format!("{open} x = x.sin();").repeat(depth), "x *= x; }".repeat(depth)].concat(),
            )
            .len()
        };
        assert!(size(10) < 9 * size(5) / 2, "{open}");
    }
}

#[test]
fn nested_unrolling_is_refused_once_before_it_runs_away() {
    watched(|_| {
        let nest = |copies, depth| {
            [
                format!("#[unroll] for _ in 0..{copies} {{").repeat(depth),
                "x += 1.0;".into(),
                "}".repeat(depth),
            ]
            .concat()
        };
        assert!(!expanded(quote!(), &nest(8, 3)).contains("compile_error"));
        let output = expanded(quote!(), &nest(256, 5));
        assert!(output.contains("over 20000 loop bodies") && output.matches("compile_error").count() == 1);
    });
}

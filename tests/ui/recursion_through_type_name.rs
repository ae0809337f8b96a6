use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Tree;

#[func]
impl Tree {
    fn size(depth: i32) -> i32 {
        if depth == 0 { 1 } else { 2 * Tree::size(depth - 1) }
    }
}

fn main() {}

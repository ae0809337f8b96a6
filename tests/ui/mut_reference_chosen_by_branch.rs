use fieldloom::prelude::*;

#[func]
fn raise_lower(a: &mut Vec2, b: &Vec2) {
    let mut lower = if a.y < b.y { a } else { return };
    lower.y += 1.0;
}

fn main() {}

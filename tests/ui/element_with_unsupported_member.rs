use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
struct Glyph {
    width: f32,
    letter: char,
}

#[kernel]
fn widen(glyphs: &mut Field<Glyph, 1>) {
    for i in glyphs.indices() {
        glyphs[i].width *= 2.0;
    }
}

fn main() {
    widen(&mut Field::zeros([4]));
}

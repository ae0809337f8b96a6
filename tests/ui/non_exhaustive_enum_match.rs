use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
enum Material {
    Matte,
    Mirror,
    Glass { ior: f32 },
}

#[func]
fn bend(material: Material) -> f32 {
    match material {
        Material::Matte => 0.0,
        Material::Glass { ior } => ior,
    }
}

fn main() {}

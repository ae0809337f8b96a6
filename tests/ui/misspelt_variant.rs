use fieldloom::prelude::*;

#[derive(Clone, Copy, Element)]
enum Material {
    Matte,
    Glass { ior: f32 },
}

#[func]
fn bend(material: Material) -> f32 {
    match material {
        Material::Glas { ior } => ior,
        Material::Matte => 0.0,
    }
}

fn main() {}

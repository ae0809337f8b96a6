//! Enums and `Option`, where lanes hold different variants at once.

use fieldloom::prelude::*;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Material {
    Empty,
    Glass { ior: f32 },
    Diffuse(Vec3, f32),
    Layered { top: Option<f32>, side: Side },
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Side {
    Left = -1,
    Middle,
    R = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Either<A, B> {
    First(A),
    Second(B),
}

use Either::{First, Second as Other};

const WINDOW: Material = Material::Glass { ior: 1.5 };

twice! {
    fn material / material_by_rust(i: i32) -> Material {
        let x = (i % 100) as f32;
        match i % 7 {
            0 => Material::Empty,
            1 => Material::Glass { ior: x },
            2 => WINDOW,
            3 => Material::Diffuse(vec3(x, 1.0, 2.0), 0.5),
            4 => Material::Layered { side: Side::R, top: None },
            _ => Material::Layered { top: Some(x), side: if i % 2 == 0 { Side::Left } else { Side::Middle } },
        }
    }

    fn shade / shade_by_rust(m: Material) -> f32 {
        match m {
            Material::Empty => -1.0,
            Material::Glass { ior } if ior > 50.0 => 50.0,
            Material::Glass { ior: x } | Material::Layered { top: Some(x), side: Side::Left } => x + 0.25,
            Material::Diffuse(colour, rough) => colour.x * rough,
            Material::Layered { side: Side::R, .. } => 1000.0,
            Material::Layered { top, side } => top.unwrap_or(3.0) + (side as i32) as f32 + Side::R as u8 as f32,
        }
    }

    fn polished / polished_by_rust(m: Material) -> Material {
        let mut m = m;
        match &mut m {
            Material::Glass { ior } => *ior += 1.0,
            Material::Layered { top: Some(top), side } => (*top, *side) = (-*top, Side::Middle),
            _ => {}
        }
        if let Material::Diffuse(ref mut colour, _) = m {
            colour.y = 9.0;
        }
        m
    }
}

#[kernel]
fn paint(ms: &mut Field<Material, 1>, out: &mut Field<(f32, bool, bool), 1>) {
    for i in ms.indices() {
        ms[i] = polished(material(i));
    }
    for i in ms.indices() {
        out[i] = (shade(ms[i]), matches!(material(i), WINDOW), ms[i] == Material::Glass { ior: 2.5 });
        if let Material::Diffuse(_, rough) = &mut ms[i] {
            *rough *= 4.0;
        }
    }
}

#[test]
fn variants_are_built_stored_matched_and_changed_in_place() {
    each_device_and_length(|on, n| {
        let (mut ms, mut out) = (on.zeros([n]), on.zeros([n]));
        assert_cells(&ms, |_| Material::Empty);
        paint(&mut ms, &mut out);
        let stored = |i| polished_by_rust(material_by_rust(i));
        assert_cells(&out, |[i]| (shade_by_rust(stored(i)), i % 7 == 2, i % 7 == 2));
        assert_cells(&ms, |[i]| match stored(i) {
            Material::Diffuse(colour, _) => Material::Diffuse(colour, 2.0),
            other => other,
        });
    });
}

#[func]
fn half(n: i32) -> Option<i32> {
    (n % 2 == 0).then_some(n / 2)
}

twice! {
    fn quarter / quarter_by_rust(n: i32) -> Option<i32> {
        let once = half(n)?;
        if once == 6 {
            return None;
        }
        Some(half(once)? + 1)
    }

    fn options / options_by_rust(n: i32) -> (i32, Option<Either<u8, f64>>) {
        let (mut total, mut rest, mut best) = (0, n, None);
        while let Some(next) = half(rest) && next > 0 {
            rest = next;
            let Some(q) = quarter(next) else { continue };
            best = Some(q);
            total += q;
        }
        if let Some(a) = half(n) && a > 3 && let Some(b @ 2..) = half(a) {
            total += 1000 * b;
        } else if let None = best {
            total -= 1;
        }
        let old = best.take();
        total += best.replace(4).or(old).unwrap_or(-7) + best.unwrap() + best.and(old).is_none() as i32;
        let either = if n % 3 == 0 { First(n as u8) } else { Other(0.5) };
        (total, match either {
            First(0..=9) => None,
            First(_) | Other(_) => Some(either),
        })
    }
}

#[kernel]
fn run_options(out: &mut Field<(i32, Option<Either<u8, f64>>), 1>) -> Option<i32> {
    for i in out.indices() {
        out[i] = options(i);
    }
    Some(quarter(out.extent(0))? * 2)
}

#[test]
fn options_work_with_every_form_that_opens_them() {
    each_device_and_length(|on, n| {
        let mut out = on.zeros([n]);
        assert_eq!(run_options(&mut out), quarter_by_rust(n as i32).map(|q| q * 2));
        assert_cells(&out, |[i]| options_by_rust(i));
    });
}

#[kernel]
fn insist(a: &Field<Option<f32>, 1>, politely: bool) -> f32 {
    let mut sum = 0.0;
    for i in a.indices() {
        if i != 1 {
            sum += if politely { a[i].expect("every {cell} is set") } else { a[i].unwrap() };
        }
    }
    sum
}

#[test]
fn opening_none_is_a_fault_in_the_lanes_that_are_on() {
    each_device(|on| {
        assert_eq!(insist(&on.line(&[Some(1.0), None, Some(2.0)]), false), 3.0);
        let gap = on.line(&[Some(1.0), Some(2.0), None]);
        assert_faults(&["insist", "enums.rs", "on a `None` value"], || insist(&gap, false));
        assert_faults(&["insist", "every {cell} is set"], || insist(&gap, true));
    });
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Coated {
    material: Material,
}

#[func]
impl Material {
    fn fade(&mut self) {
        if let Self::Diffuse(colour, rough) = self {
            *rough = colour.dot(*colour);
        }
    }
}

#[func]
impl Coated {
    fn polish(&mut self) {
        match &mut self.material {
            Material::Glass { ior } => *ior += 1.0,
            Material::Layered { top, .. } => _ = top.take(),
            other => other.fade(),
        }
    }
}

#[kernel]
fn polish_all(cells: &mut Field<Coated, 1>) {
    for i in cells.indices() {
        cells[i].polish();
    }
}

#[test]
fn a_member_of_a_variant_that_is_bound_by_reference_takes_methods_and_writes() {
    each_device_and_length(|on, n| {
        let mut cells = on.field([n], |[i]| Coated { material: material_by_rust(i) });
        polish_all(&mut cells);
        assert_cells(&cells, |[i]| Coated {
            material: match material_by_rust(i) {
                Material::Empty => Material::Empty,
                Material::Glass { ior } => Material::Glass { ior: ior + 1.0 },
                Material::Diffuse(colour, _) => Material::Diffuse(colour, colour.x * colour.x + 5.0),
                Material::Layered { side, .. } => Material::Layered { top: None, side },
            },
        });
    });
}

#[kernel]
fn fill_from_choice(choices: &Field<Option<(i32, [i32; 2])>, 1>, out: &mut Field<i32, 1>) {
    let mut choice = choices[0];
    if choice.is_none() {
        choice = choices[1];
    }
    for i in out.indices() {
        let Some((base, ref steps)) = choice else { continue };
        out[i] = base + steps[i % 2];
    }
}

#[test]
fn a_parallel_loop_matches_a_mutable_local_from_before_it() {
    crate::support::each_device(|on| {
        let mut out = on.zeros([40]);
        fill_from_choice(&on.line(&[None, None]), &mut out);
        assert_eq!(out.to_vec(), [0; 40]);
        fill_from_choice(&on.line(&[None, Some((10, [1, 2]))]), &mut out);
        assert_eq!(out.to_vec(), [11, 12].repeat(20));
    });
}

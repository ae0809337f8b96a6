//! Tuples, arrays, vectors and matrices, in locals and in fields.

use fieldloom::prelude::*;

use crate::support::*;

mirrored! {
    fn local_places(x: i32, y: i32) -> ([i32; 5], [[f32; 2]; 3], (i32, bool)) {
        let (row, column) = ((x % 3) as usize, (y % 2) as usize);
        let mut counts = [1, 2, 3, 4, 5];
        let before = counts;
        counts[(x % 5) as usize] = y;
        if y > 3 {
            counts[(y % 5) as usize] += before[row] * 10;
        }
        let mut table = [[0.5; 2]; 3];
        table[row][column] += x as f32;
        table[2 - row] = [table[row][1], table[1][column]];
        let mut nested = (x, (y, false));
        nested.1.1 = nested.0 > nested.1.0;
        let (mut a, (mut b, flag)) = nested;
        (a, b) = (b, a + b);
        let [first, .., last] = counts;
        (counts, table, (a * 100 + b + first - last + counts.len() as i32, flag))
    }
}

#[test]
fn local_tuples_and_arrays_take_computed_indices() {
    let values = Vec::from_iter(0..11);
    local_places::check(&pairs(&values, &values));
}

#[kernel]
fn edit_cells(keys: &Field<i32, 1>, rows: &mut Field<[i32; 3], 1>, records: &mut Field<(u8, f64, bool), 1>) {
    for i in keys.indices() {
        let k = keys[i];
        rows[i][k] += rows[i][(k + 1) % 3];
        rows[i][2] *= 2;
        if records[i].2 {
            records[i].0 = k as u8;
        } else {
            records[i].1 += 0.5;
        }
    }
}

#[test]
fn parts_of_array_and_tuple_cells_are_places() {
    each_device_and_length(|on, n| {
        let mut rows = on.field([n], |[i]| [i, 10, 200]);
        let mut records = on.field([n], |[i]| (9, f64::from(i), i % 3 == 0));
        edit_cells(&on.field([n], |[i]| scrambled(i, 3)), &mut rows, &mut records);
        assert_cells(&rows, |[i]| {
            let (mut row, k) = ([i, 10, 200], scrambled(i, 3) as usize);
            row[k] += row[(k + 1) % 3];
            row[2] *= 2;
            row
        });
        assert_cells(&records, |[i]| match i % 3 {
            0 => (scrambled(i, 3) as u8, f64::from(i), true),
            _ => (9, f64::from(i) + 0.5, false),
        });
    });
}

#[kernel]
fn edit_components(
    keys: &Field<i32, 1>,
    vs: &mut Field<Vec3, 1>,
    ms: &mut Field<Mat2, 1>,
    locals: &mut Field<(Vec3, Mat2), 1>,
) {
    for i in keys.indices() {
        let k = keys[i];
        let mut v = vs[i];
        v.x = v.z;
        v.y += 1.0;
        v[k] += v[1 - k];
        let mut m = ms[i];
        m[[0, 1]] = m[[1, k]];
        m[[k, k]] -= 10.0;
        locals[i] = (v, m);

        vs[i].x = vs[i].z;
        vs[i].y += 1.0;
        vs[i][k] += vs[i][1 - k];
        ms[i][[0, 1]] = ms[i][[1, k]];
        ms[i][[k, k]] -= 10.0;
    }
}

#[test]
fn components_behave_alike_in_locals_and_fields() {
    let expected = |i| {
        let x = i as f32;
        match scrambled(i, 2) {
            0 => (vec3(x + 3.0, 3.0, x), Matrix::from_rows([[-9.0, x], [x, 4.0]])),
            _ => (vec3(x, x + 3.0, x), Matrix::from_rows([[1.0, 4.0], [x, -6.0]])),
        }
    };
    each_device_and_length(|on, n| {
        let mut vs = on.field([n], |[i]| vec3(1.0, 2.0, i as f32));
        let mut ms = on.field([n], |[i]| Matrix::from_rows([[1.0, 2.0], [i as f32, 4.0]]));
        let mut locals = on.zeros([n]);
        edit_components(&on.field([n], |[i]| scrambled(i, 2)), &mut vs, &mut ms, &mut locals);
        assert_cells(&locals, |[i]| expected(i));
        assert_cells(&vs, |[i]| expected(i).0);
        assert_cells(&ms, |[i]| expected(i).1);
    });
}

/// Small whole numbers, on which every product and sum below is exact whether or not it is fused.
fn small(i: i32) -> f32 {
    (scrambled(i, 41) - 20) as f32
}

#[kernel]
fn vector_algebra(xs: &Field<f32, 1>, b: Vec3, out: &mut Field<([Vec3; 9], [f32; 7], IVec3), 1>) {
    for i in xs.indices() {
        let x = xs[i];
        let a = vec3(x, 2.0, -3.0);
        let vectors = [
            a + b - Vec3::ONE,
            -a * b,
            2.0 * a + 1.0,
            8.0 / b + a % 2.0,
            (a / 2.0).floor().abs(),
            a.max(b).powi(2),
            a.cross(b),
            vec2(x, 1.0).extend(5.0) + Vec3::unit(1) + Vec3::splat(x) + Vec3::ZERO,
            vec3(0.0, x * x + 1.0, 0.0).normalize().round(),
        ];
        let scalars = [
            a.dot(b),
            a.sum(),
            a.max_element(),
            a.norm_squared(),
            vec2(3.0 * x, 4.0 * x).norm(),
            vec2(x, 2.0).cross(vec2(3.0, 5.0)),
            vec4(1.0, 2.0, 3.0, x).w,
        ];
        out[i] = (vectors, scalars, a.cast::<i32>() * 3 / ivec3(2, 2, 2));
    }
}

#[test]
fn vector_operators_and_methods_follow_their_formulas() {
    each_device_and_length(|on, n| {
        let mut out = on.zeros([n]);
        vector_algebra(&on.field([n], |[i]| small(i)), vec3(1.0, 4.0, -2.0), &mut out);
        assert_cells(&out, |[i]| {
            let x = small(i);
            let vectors = [
                vec3(x, 5.0, -6.0),
                vec3(-x, -8.0, -6.0),
                vec3(2.0 * x + 1.0, 5.0, -5.0),
                vec3(8.0 + x % 2.0, 2.0, -5.0),
                vec3((x / 2.0).floor().abs(), 1.0, 2.0),
                vec3(x.max(1.0) * x.max(1.0), 16.0, 4.0),
                vec3(8.0, 2.0 * x - 3.0, 4.0 * x - 2.0),
                vec3(2.0 * x, 2.0 + x, 5.0 + x),
                vec3(0.0, 1.0, 0.0),
            ];
            let scalars = [x + 14.0, x - 1.0, x.max(2.0), x * x + 13.0, 5.0 * x.abs(), 5.0 * x - 6.0, x];
            (vectors, scalars, ivec3(x as i32 * 3 / 2, 3, -4))
        });
    });
}

type Wide = Matrix<f32, 2, 3>;

#[kernel]
fn matrix_algebra(ms: &Field<Wide, 1>, out: &mut Field<([Mat2; 4], [Vec2; 2], Vec3, f32), 1>) {
    for i in ms.indices() {
        let m = ms[i];
        let gram = m * m.transpose();
        let matrices = [
            gram,
            m.col(0).outer(m.col(2)),
            Mat2::from_cols([m.col(0), m.col(1)]) * 2.0 - Mat2::IDENTITY,
            Mat2::from_diagonal(m.col(0)) + Mat2::from_rows([[0.0, 1.0], [m[[0, 0]], 0.0]]),
        ];
        out[i] = (matrices, [m * vec3(1.0, 10.0, 100.0), m.col(1)], m.row(0), gram.trace());
    }
}

#[test]
fn matrix_operators_and_methods_follow_their_formulas() {
    each_device_and_length(|on, n| {
        let ms = on.field([n], |[i]| Matrix::from_rows([[small(i), 2.0, 3.0], [4.0, 5.0, 6.0]]));
        let mut out = on.zeros([n]);
        matrix_algebra(&ms, &mut out);
        assert_cells(&out, |[i]| {
            let x = small(i);
            let matrices = [
                [[x * x + 13.0, 4.0 * x + 28.0], [4.0 * x + 28.0, 77.0]],
                [[3.0 * x, 6.0 * x], [12.0, 24.0]],
                [[2.0 * x - 1.0, 4.0], [8.0, 9.0]],
                [[x, 1.0], [x, 4.0]],
            ];
            (
                matrices.map(Mat2::from_rows),
                [vec2(x + 320.0, 654.0), vec2(2.0, 5.0)],
                vec3(x, 2.0, 3.0),
                x * x + 90.0,
            )
        });
    });
}

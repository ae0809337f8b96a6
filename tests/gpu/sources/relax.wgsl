// relax
@group(0) @binding(0) var<uniform> words: array<vec4<u32>, 4>;
@group(0) @binding(1) var<storage, read> b0: array<u32>;
@group(0) @binding(2) var<storage, read_write> b1: array<u32>;
@group(0) @binding(3) var<storage, read_write> b2: array<atomic<u32>>;
var<private> thread: u32;
var<private> group: u32;
var<private> groups: u32;

@compute @workgroup_size(256)
fn run(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) g: vec3<u32>, @builtin(num_workgroups) n: vec3<u32>) {
    thread = t;
    group = g.x;
    groups = n.x;
    var m1: u32;
    let p2 = words[2].x;
    var m3: u32;
    let p4 = words[2].z;
    let p5 = words[2].w;
    let p6 = 1u << p5;
    let p7 = p6 - 1u;
    let p8 = 8u - p5;
    let p9 = bitcast<i32>(words[1].z);
    let p10 = bitcast<i32>(words[1].w);
    let p11 = words[0].y;
    var m12: u32;
    let p13 = p2 + 2u;
    var m14: u32;
    m3 = group;
    loop {
        let v15 = m3;
        if (words[2].y <= v15) {
            break;
        }
        let v16 = ((v15 % p4) << p5) + (thread & p7);
        let v17 = ((v15 / p4) << p8) + (thread >> p5);
        if ((v16 < words[3].x) & (v17 < words[3].y)) {
            let v18 = p9 + bitcast<i32>(v17);
            let v19 = p10 + bitcast<i32>(v16);
            let v20 = bitcast<u32>(v18);
            let v21 = bitcast<u32>(v19);
            let v22 = b0[(bitcast<u32>(v18 - 1i) * p11) + v21];
            let v23 = b0[(bitcast<u32>(v18 + 1i) * p11) + v21];
            let v24 = v20 * p11;
            let v25 = b0[v24 + bitcast<u32>(v19 - 1i)];
            let v26 = (bitcast<f32>(v22) + bitcast<f32>(v23)) + bitcast<f32>(v25);
            let v27 = b0[v24 + bitcast<u32>(v19 + 1i)];
            b1[(v20 * words[1].x) + v21] = bitcast<u32>(0.25f * (v26 + bitcast<f32>(v27)));
        }
        m3 = v15 + groups;
    }
    m12 = 0u;
    m14 = p2;
    loop {
        let v28 = m14;
        if (p13 <= v28) {
            break;
        }
        let v29 = m12;
        m12 = (v29 * 3u) + 1u;
        m14 = v28 + 1u;
    }
    let v30 = m12;
    if (!(v30 == 4u)) {
        m1 = 4294967295u;
    }
    let v31 = m1;
    if (!(v31 == 0u)) {
        let v32 = atomicOr(&b2[0u], 1u);
        if (v32 == 0u) {
            atomicStore(&b2[1u], words[3].z);
            atomicStore(&b2[2u], v31);
        }
    }
}

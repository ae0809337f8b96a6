// collatz
@group(0) @binding(0) var<uniform> words: array<vec4<u32>, 3>;
@group(0) @binding(1) var<storage, read> b0: array<u32>;
@group(0) @binding(2) var<storage, read_write> b1: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> b2: array<u32>;
@group(0) @binding(4) var<storage, read_write> b3: array<atomic<u32>>;
var<workgroup> tree: array<u32, 512>;
var<private> thread: u32;
var<private> group: u32;
var<private> groups: u32;

@compute @workgroup_size(256)
fn run(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) g: vec3<u32>, @builtin(num_workgroups) n: vec3<u32>) {
    thread = t;
    group = g.x;
    groups = n.x;
    var m1: u32;
    let p2 = words[1].x;
    var m3: i32;
    var m4: u32;
    let p5 = bitcast<i32>(words[0].w);
    var m6: u32;
    var m7: i32;
    var m8: i32;
    var m9: u32;
    var m10: u32;
    var m11: u32;
    var m12: u32;
    let p13 = p2 + 2u;
    var m14: u32;
    m3 = 0i;
    m4 = group;
    loop {
        let v15 = m4;
        if (words[1].y <= v15) {
            break;
        }
        let v16 = (v15 * 256u) + thread;
        if (v16 < words[1].z) {
            let v17 = b0[bitcast<u32>(p5 + bitcast<i32>(v16))];
            m6 = v17;
            m7 = 0i;
            loop {
                let v18 = m6;
                m8 = m7;
                if (v18 == 1u) {
                    break;
                }
                if ((v18 % 2u) == 0u) {
                    m9 = v18 / 2u;
                } else {
                    m9 = 1u + (3u * v18);
                }
                let v19 = m9;
                m6 = v19;
                m7 = m8 + 1i;
            }
            let v20 = bitcast<u32>(m8);
            if (words[0].y <= v20) {
                m10 = v20;
                m1 = 2u;
                break;
            }
            atomicAdd(&b1[v20], 1u);
            let v21 = m3;
            m3 = v21 + m8;
        }
        m4 = v15 + groups;
    }
    m11 = 128u;
    let v22 = m3;
    let v23 = thread * 2u;
    tree[v23] = bitcast<u32>(v22);
    loop {
        let v24 = m11;
        workgroupBarrier();
        if (v24 == 0u) {
            break;
        }
        if (thread < v24) {
            let v25 = tree[v23];
            let v26 = tree[(thread + v24) * 2u];
            tree[v23] = bitcast<u32>(bitcast<i32>(v25) + bitcast<i32>(v26));
        }
        m11 = v24 >> 1u;
    }
    if (thread == 0u) {
        let v27 = tree[0u];
        let v28 = groups == 1u;
        if (!v28) {
            b2[(group + 1u) * 2u] = v27;
        }
        if (v28) {
            b2[0u] = v27;
        }
    }
    m12 = 0u;
    m14 = p2;
    loop {
        let v29 = m14;
        if (p13 <= v29) {
            break;
        }
        let v30 = m12;
        m12 = (v30 * 3u) + 1u;
        m14 = v29 + 1u;
    }
    let v31 = m12;
    if (!(v31 == 4u)) {
        m1 = 4294967295u;
    }
    let v32 = m1;
    if (!(v32 == 0u)) {
        let v33 = atomicOr(&b3[0u], 1u);
        if (v33 == 0u) {
            atomicStore(&b3[1u], words[2].x);
            atomicStore(&b3[2u], v32);
            let v34 = m10;
            atomicStore(&b3[4u], v34);
        }
    }
}

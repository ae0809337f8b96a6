// collatz
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64; typedef float f32;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64; typedef double f64;
template <class T> static __device__ __forceinline__ T add(T a, T b) { return T(u64(a) + u64(b)); }
template <class T> static __device__ __forceinline__ T sub(T a, T b) { return T(u64(a) - u64(b)); }
template <class T> static __device__ __forceinline__ T mul(T a, T b) { return T(u64(a) * u64(b)); }
struct Words { u32 at[12]; };

extern "C" __global__ void __launch_bounds__(256) run(Words words, const u8* __restrict__ b0, u8* __restrict__ b1, u8* __restrict__ b2, u8* __restrict__ b3) {
    __shared__ u32 tree[512];
    u32 m1 = 0;
    i32 m2 = 0;
    u32 m3 = 0;
    const i32 p4 = i32(words.at[3]);
    u32 m5 = 0;
    i32 m6 = 0;
    i32 m7 = 0;
    u32 m8 = 0;
    u32 m9 = 0;
    u32 m10 = 0;
    m2 = 0;
    m3 = blockIdx.x;
    for (;;) {
        const u32 v11 = m3;
        if (words.at[5] <= v11) {
            break;
        }
        const u32 v12 = (v11 * 256u) + threadIdx.x;
        if (v12 < words.at[6]) {
            const u32 v13 = ((u32*)b0)[u32(add(p4, i32(v12)))];
            m5 = v13;
            m6 = 0;
            for (;;) {
                const u32 v14 = m5;
                m7 = m6;
                if (v14 == 1u) {
                    break;
                }
                if ((v14 % 2u) == 0u) {
                    m8 = v14 / 2u;
                } else {
                    m8 = 1u + (3u * v14);
                }
                const u32 v15 = m8;
                m5 = v15;
                m6 = add(m7, 1);
            }
            const u32 v16 = u32(m7);
            if (words.at[1] <= v16) {
                m9 = v16;
                m1 = 2u;
                break;
            }
            atomicAdd(&((u32*)b1)[v16], 1u);
            const i32 v17 = m2;
            m2 = add(v17, m7);
        }
        m3 = v11 + gridDim.x;
    }
    m10 = 128u;
    const i32 v18 = m2;
    const u32 v19 = threadIdx.x * 2u;
    tree[v19] = u32(v18);
    for (;;) {
        const u32 v20 = m10;
        __syncthreads();
        if (v20 == 0u) {
            break;
        }
        if (threadIdx.x < v20) {
            const u32 v21 = tree[v19];
            const u32 v22 = tree[(threadIdx.x + v20) * 2u];
            tree[v19] = u32(add(i32(v21), i32(v22)));
        }
        m10 = v20 >> 1u;
    }
    if (threadIdx.x == 0u) {
        const u32 v23 = tree[0u];
        const bool v24 = gridDim.x == 1u;
        if (!v24) {
            ((u32*)b2)[(blockIdx.x + 1u) * 2u] = v23;
        }
        if (v24) {
            ((u32*)b2)[0u] = v23;
        }
    }
    const u32 v25 = m1;
    if (!(v25 == 0u)) {
        const u32 v26 = atomicOr(&((u32*)b3)[0u], 1u);
        if (v26 == 0u) {
            ((u32*)b3)[1u] = words.at[8];
            ((u32*)b3)[2u] = v25;
            const u32 v27 = m9;
            ((u32*)b3)[4u] = v27;
        }
    }
}

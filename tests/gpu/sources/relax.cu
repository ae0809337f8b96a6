// relax
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64; typedef float f32;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64; typedef double f64;
template <class T> static __device__ __forceinline__ T add(T a, T b) { return T(u64(a) + u64(b)); }
template <class T> static __device__ __forceinline__ T sub(T a, T b) { return T(u64(a) - u64(b)); }
template <class T> static __device__ __forceinline__ T mul(T a, T b) { return T(u64(a) * u64(b)); }
struct Words { u32 at[16]; };

extern "C" __global__ void __launch_bounds__(256) run(Words words, const u8* __restrict__ b0, u8* __restrict__ b1) {
    u32 m1 = 0;
    const u32 p2 = words.at[10];
    const u32 p3 = words.at[11];
    const u32 p4 = 1u << p3;
    const u32 p5 = p4 - 1u;
    const u32 p6 = 8u - p3;
    const i32 p7 = i32(words.at[6]);
    const i32 p8 = i32(words.at[7]);
    const u32 p9 = words.at[1];
    m1 = blockIdx.x;
    for (;;) {
        const u32 v10 = m1;
        if (words.at[9] <= v10) {
            break;
        }
        const u32 v11 = ((v10 % p2) << p3) + (threadIdx.x & p5);
        const u32 v12 = ((v10 / p2) << p6) + (threadIdx.x >> p3);
        if ((v11 < words.at[12]) & (v12 < words.at[13])) {
            const i32 v13 = add(p7, i32(v12));
            const i32 v14 = add(p8, i32(v11));
            const u32 v15 = u32(v13);
            const u32 v16 = u32(v14);
            const f32 v17 = ((f32*)b0)[(u32(sub(v13, 1)) * p9) + v16];
            const f32 v18 = ((f32*)b0)[(u32(add(v13, 1)) * p9) + v16];
            const u32 v19 = v15 * p9;
            const f32 v20 = ((f32*)b0)[v19 + u32(sub(v14, 1))];
            const f32 v21 = ((f32*)b0)[v19 + u32(add(v14, 1))];
            ((f32*)b1)[(v15 * words.at[4]) + v16] = 0.25f * (((v17 + v18) + v20) + v21);
        }
        m1 = v10 + gridDim.x;
    }
}

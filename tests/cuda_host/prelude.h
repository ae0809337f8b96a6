// The parts of CUDA C++ that kernels may use, for g++. A block's threads all run on one host thread.
#include "abi.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ thread_local
typedef __SIZE_TYPE__ size_t;

static __thread const HostPlace* host_place;
#define threadIdx (host_place->thread)
#define blockIdx (host_place->block)
#define blockDim (host_place->block_dim)
#define gridDim (host_place->grid_dim)

static inline void __syncthreads() {
    const HostPlace* mine = host_place;
    mine->barrier();
    host_place = mine;
}

#define HOST_CAST(name, From, To) static inline To name(From x) { return __builtin_bit_cast(To, x); }
HOST_CAST(__float_as_uint, float, unsigned) HOST_CAST(__uint_as_float, unsigned, float)
HOST_CAST(__float_as_int, float, int) HOST_CAST(__int_as_float, int, float)
HOST_CAST(__double_as_longlong, double, long long) HOST_CAST(__longlong_as_double, long long, double)

static inline int __popc(unsigned x) { return __builtin_popcount(x); }
static inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
static inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
static inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
static inline unsigned long long __brevll(unsigned long long x) {
    unsigned long long reversed = 0;
    for (int bit = 0; bit < 64; bit++) reversed = reversed << 1 | (x >> bit & 1);
    return reversed;
}
static inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

// NVRTC has already checked the operand types. These are atomic because streams run on several host threads.
#define HOST_ATOMIC(name, next)                                                                         \
    template <class T, class U> static T name(T* at, U operand) {                                       \
        T x = operand, old = *at, fresh;                                                                \
        do fresh = next;                                                                                \
        while (!__atomic_compare_exchange(at, &old, &fresh, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)); \
        return old;                                                                                     \
    }
HOST_ATOMIC(atomicAdd, old + x) HOST_ATOMIC(atomicExch, x)
HOST_ATOMIC(atomicMin, x < old ? x : old) HOST_ATOMIC(atomicMax, x > old ? x : old)
HOST_ATOMIC(atomicAnd, old & x) HOST_ATOMIC(atomicOr, old | x) HOST_ATOMIC(atomicXor, old ^ x)
template <class T, class U, class V> static T atomicCAS(T* at, U expected, V fresh) {
    return __sync_val_compare_and_swap(at, (T)expected, (T)fresh);
}

#define HOST_MATH(name, parameters, arguments)                                          \
    extern "C" double name parameters(double);                                          \
    extern "C" float name##f parameters(float);                                         \
    static inline float name parameters(float) { return name##f arguments; }
#define HOST_ONE(T) (T x)
#define HOST_TWO(T) (T x, T y)
#define HOST_THREE(T) (T x, T y, T z)
#define HOST_UNARY(name) HOST_MATH(name, HOST_ONE, (x))
#define HOST_BINARY(name) HOST_MATH(name, HOST_TWO, (x, y))
HOST_UNARY(sqrt) HOST_UNARY(cbrt) HOST_UNARY(exp) HOST_UNARY(exp2) HOST_UNARY(expm1) HOST_UNARY(log)
HOST_UNARY(log1p) HOST_UNARY(log2) HOST_UNARY(log10) HOST_UNARY(sin) HOST_UNARY(cos) HOST_UNARY(tan)
HOST_UNARY(asin) HOST_UNARY(acos) HOST_UNARY(atan) HOST_UNARY(sinh) HOST_UNARY(cosh) HOST_UNARY(tanh)
HOST_UNARY(asinh) HOST_UNARY(acosh) HOST_UNARY(atanh) HOST_UNARY(floor) HOST_UNARY(ceil) HOST_UNARY(trunc)
HOST_UNARY(round) HOST_UNARY(rint) HOST_UNARY(fabs)
HOST_BINARY(hypot) HOST_BINARY(pow) HOST_BINARY(atan2) HOST_BINARY(fmin) HOST_BINARY(fmax) HOST_BINARY(fmod)
HOST_BINARY(copysign)
HOST_MATH(fma, HOST_THREE, (x, y, z))
static inline double rsqrt(double x) { return 1 / sqrt(x); }
static inline float rsqrtf(float x) { return 1 / sqrt((double)x); }
static inline float rsqrt(float x) { return rsqrtf(x); }

template <class T> constexpr bool host_is_pointer = false;
template <class T> constexpr bool host_is_pointer<T*> = true;

// Unpacks `cuLaunchKernel`'s arguments by the kernel's parameter types.
template <auto kernel> struct HostEntry;
template <class... P, void (*kernel)(P...)> struct HostEntry<kernel> {
    static constexpr HostParameter parameters[] = {{sizeof(P), host_is_pointer<P>}..., {}};
    template <unsigned... at> struct Indices {
        static void call(void** arguments) { kernel(*(P*)arguments[at]...); }
    };
    static void thread(const HostPlace* place, void** arguments) {
        host_place = place;
        Indices<__integer_pack(sizeof...(P))...>::call(arguments);
    }
};
#define HOST_ENTRY(name, has_barriers)                                                \
    extern "C" __attribute__((visibility("default"))) const HostKernel host_kernel_##name = { \
        HostEntry<name>::thread, HostEntry<name>::parameters, has_barriers};

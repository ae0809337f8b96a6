"""Numba on the CPU. Literals are wrapped in f32(): a bare one would promote the arithmetic to f64."""

import math
from typing import TypeAlias

import numpy as np
from numba import get_num_threads, njit, prange
from numpy import float32 as f32

from common import Array, Problem, Workload, main, repeat, workload

Real: TypeAlias = float | f32  # `math` functions return `float` in Python, but keep f32 under Numba

serial = njit(fastmath=True, error_model="numpy")
inline = njit(fastmath=True, error_model="numpy", inline="always")
parallel = njit(fastmath=True, error_model="numpy", parallel=True)
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)


def axpy(a: Real, x: Array, y: Array) -> None:
    for i in prange(len(x)):
        y[i] = a * x[i] + y[i]


@workload
def saxpy(p: Problem) -> Workload:
    y = p.y.copy()
    return lambda: np.copyto(y, p.y), repeat(p.steps, parallel(axpy), f32(0.75), p.x, y), lambda: [y]


@workload
def dot(p: Problem) -> Workload:
    @parallel
    def step(x: Array, y: Array, total: Array) -> None:
        s = ZERO
        for i in prange(len(x)):
            s += x[i] * y[i]
        total[0] += s

    total = np.zeros(1, f32)
    return lambda: total.fill(0), repeat(p.steps, step, p.x, p.y, total), lambda: [total]


@workload
def jacobi(p: Problem) -> Workload:
    @parallel
    def sweep(src: Array, dst: Array) -> None:
        for i in prange(1, len(src) - 1):
            up, mid, down, out = src[i - 1], src[i], src[i + 1], dst[i]
            for j in range(len(mid) - 2):
                out[j + 1] = f32(0.25) * (up[j + 1] + down[j + 1] + mid[j] + mid[j + 2])

    a, b = p.a.copy(), p.a.copy()
    return lambda: np.copyto(a, p.a), repeat(p.steps // 2, lambda: (sweep(a, b), sweep(b, a))), lambda: [a]


@workload
def mandelbrot(p: Problem) -> Workload:
    @parallel
    def render(count: Array, threads: int) -> None:
        n = len(count)
        for first in prange(threads):  # interleaved rows balance the load
            for i in range(first, n, threads):
                for j in range(n):
                    cx, cy = f32(2.5 * (j + 0.5) / n - 2), f32(2.5 * (i + 0.5) / n - 1.25)
                    x, y, k = ZERO, ZERO, 0
                    while k < 128 and x * x + y * y <= f32(4):
                        x, y, k = x * x - y * y + cx, TWO * x * y + cy, k + 1
                    count[i, j] = k

    count = np.zeros((p.n, p.n), np.int32)
    return None, lambda: render(count, get_num_threads()), lambda: [count, np.minimum(count, 16)]


@workload
def nbody(p: Problem) -> Workload:
    @parallel
    def forces(x: Array, y: Array, z: Array, mass: Array, acc: Array) -> None:
        for i in prange(len(x)):
            ax = ay = az = ZERO
            for j in range(len(x)):
                dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
                r = ONE / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
                s = mass[j] * r * r * r
                ax, ay, az = ax + s * dx, ay + s * dy, az + s * dz
            acc[i, 0], acc[i, 1], acc[i, 2] = ax, ay, az

    acc = np.zeros_like(p.pos)
    return None, repeat(1, forces, *p.pos.T.copy(), p.mass, acc), lambda: [acc]


@inline
def cnd(d: f32) -> Real:
    k = ONE / (ONE + f32(0.2316419) * abs(d))
    poly = f32(1.781477937) + k * (f32(-1.821255978) + k * f32(1.330274429))
    poly = k * (f32(0.31938153) + k * (f32(-0.356563782) + k * poly))
    tail = f32(0.39894228) * math.exp(-HALF * d * d) * poly
    return ONE - tail if d > 0 else tail


@workload
def black_scholes(p: Problem) -> Workload:
    @parallel
    def price(spot: Array, strike: Array, years: Array, call: Array, put: Array) -> None:
        for i in prange(len(spot)):
            s, t = spot[i], years[i]
            spread = f32(0.3) * math.sqrt(t)
            d1 = (math.log(s / strike[i]) + f32(0.065) * t) / spread
            n1, n2, paid = cnd(d1), cnd(d1 - spread), strike[i] * math.exp(f32(-0.02) * t)
            call[i], put[i] = s * n1 - paid * n2, paid * (ONE - n2) - s * (ONE - n1)

    out = np.zeros((2, p.n), f32)
    return None, repeat(p.steps, price, p.spot, p.strike, p.years, *out), lambda: out


@serial
def norm(x: f32, y: f32, z: f32) -> Real:
    return math.sqrt(x * x + y * y + z * z)


@serial
def blend(a: f32, b: f32) -> Real:
    h = max(HALF - abs(a - b), ZERO)
    return min(a, b) - HALF * h * h


@serial
def scene(x: f32, y: f32, z: f32) -> Real:
    ball = norm(x + f32(0.8), y - ONE, z) - ONE
    qx, qy, qz = abs(x - f32(0.9)) - HALF, abs(y - f32(0.6)) - HALF, abs(z) - HALF
    box = norm(max(qx, ZERO), max(qy, ZERO), max(qz, ZERO)) + min(max(qx, qy, qz), ZERO) - f32(0.1)
    ring = norm(norm(x, ZERO, z) - TWO, y - f32(0.3), ZERO) - f32(0.2)
    return min(y, blend(blend(ball, box), ring))


@serial
def march(x: f32, y: f32, z: f32, dx: f32, dy: f32, dz: f32) -> Real:
    t = ZERO
    for _ in range(96):
        s = scene(x + t * dx, y + t * dy, z + t * dz)
        if s < f32(0.001):
            return t
        t += s
        if t > f32(20):
            break
    return -ONE


@serial
def shade(u: f32, v: f32) -> Real:
    dz = ONE / norm(u, v, ONE)
    dx, dy = u * dz, v * dz
    t = march(ZERO, TWO, f32(-5), dx, dy, dz)
    if t < 0:
        return HALF + dy
    x, y, z, h = t * dx, TWO + t * dy, t * dz - f32(5), f32(0.01)
    nx = scene(x + h, y, z) - scene(x - h, y, z)
    ny = scene(x, y + h, z) - scene(x, y - h, z)
    nz = scene(x, y, z + h) - scene(x, y, z - h)
    scale, lx, ly, lz = ONE / norm(nx, ny, nz), f32(0.48), f32(0.8), f32(-0.36)
    light, lift = max((nx * lx + ny * ly + nz * lz) * scale, ZERO), f32(0.02) * scale
    if light > 0 and march(x + lift * nx, y + lift * ny, z + lift * nz, lx, ly, lz) >= 0:
        light *= f32(0.25)
    return f32(0.1) + f32(0.9) * light


@workload
def raymarch(p: Problem) -> Workload:
    @parallel
    def render(image: Array, threads: int) -> None:
        n = len(image)
        for first in prange(threads):
            for i in range(first, n, threads):
                for j in range(n):
                    image[i, j] = shade(f32((j + 0.5) / n - 0.5), f32(0.25 - (i + 0.5) / n))

    image = np.zeros((p.n, p.n), f32)
    return None, lambda: render(image, get_num_threads()), lambda: [image]


@serial
def spline(position: f32) -> tuple[np.uint32, Real, tuple[Real, Real, Real]]:
    base = np.uint32(position - HALF)
    f = position - f32(base)
    lo, mid, hi = f32(1.5) - f, f - ONE, f - HALF
    return base, f, (HALF * lo * lo, f32(0.75) - mid * mid, HALF * hi * hi)


@workload
def mpm(p: Problem) -> Workload:
    dt = f32(0.1)

    @parallel
    def step(
        x: Array, v: Array, C: Array, F: Array, grids: Array
    ) -> None:  # Numba has no CPU atomics: each thread scatters into a grid of its own
        threads, g, n = len(grids), grids.shape[1], len(x)
        for t in prange(threads):
            grid = grids[t]
            grid.fill(0)
            for k in range(t * n // threads, (t + 1) * n // threads):
                (i, fx, wx), (j, fy, wy) = spline(x[k, 0]), spline(x[k, 1])
                c0, c1, c2, c3, vx, vy = C[k, 0], C[k, 1], C[k, 2], C[k, 3], v[k, 0], v[k, 1]
                f0, f1, f2, f3 = F[k, 0], F[k, 1], F[k, 2], F[k, 3]
                f0, f2 = f0 + dt * (c0 * f0 + c1 * f2), f2 + dt * (c2 * f0 + c3 * f2)
                f1, f3 = f1 + dt * (c0 * f1 + c1 * f3), f3 + dt * (c2 * f1 + c3 * f3)
                F[k, 0], F[k, 1], F[k, 2], F[k, 3] = f0, f1, f2, f3
                J, scale = f0 * f3 - f1 * f2, ONE / norm(f0 + f3, f2 - f1, ZERO)
                cos, sin, bulk, shear = (f0 + f3) * scale, (f2 - f1) * scale, f32(0.4) * J * (J - ONE), f32(0.8)
                d0, d1, d2, d3 = f0 - cos, f1 + sin, f2 - sin, f3 - cos
                a0, a1 = c0 - shear * (d0 * f0 + d1 * f1) - bulk, c1 - shear * (d0 * f2 + d1 * f3)
                a2, a3 = c2 - shear * (d2 * f0 + d3 * f1), c3 - shear * (d2 * f2 + d3 * f3) - bulk
                for a in range(3):
                    for b in range(3):
                        w, dx, dy = wx[a] * wy[b], f32(a) - fx, f32(b) - fy
                        grid[i + a, j + b, 0] += w * (vx + a0 * dx + a1 * dy)
                        grid[i + a, j + b, 1] += w * (vy + a2 * dx + a3 * dy)
                        grid[i + a, j + b, 2] += w
        for i in prange(g):
            for j in range(g):
                ux = uy = m = ZERO
                for t in range(threads):
                    ux, uy, m = ux + grids[t, i, j, 0], uy + grids[t, i, j, 1], m + grids[t, i, j, 2]
                if m > 0:
                    ux, uy = ux / m, uy / m - f32(0.01)
                    grids[0, i, j, 0] = ZERO if (i < 3 and ux < 0) or (i >= g - 3 and ux > 0) else ux
                    grids[0, i, j, 1] = ZERO if (j < 3 and uy < 0) or (j >= g - 3 and uy > 0) else uy
        for k in prange(n):
            (i, fx, wx), (j, fy, wy) = spline(x[k, 0]), spline(x[k, 1])
            vx = vy = c0 = c1 = c2 = c3 = ZERO
            for a in range(3):
                for b in range(3):
                    w, dx, dy = wx[a] * wy[b], f32(4) * (f32(a) - fx), f32(4) * (f32(b) - fy)
                    ux, uy = w * grids[0, i + a, j + b, 0], w * grids[0, i + a, j + b, 1]
                    vx, vy, c0, c1, c2, c3 = vx + ux, vy + uy, c0 + ux * dx, c1 + ux * dy, c2 + uy * dx, c3 + uy * dy
            x[k, 0], x[k, 1], v[k, 0], v[k, 1] = x[k, 0] + dt * vx, x[k, 1] + dt * vy, vx, vy
            C[k, 0], C[k, 1], C[k, 2], C[k, 3] = c0, c1, c2, c3

    x, v, (C, F) = p.x.copy(), p.v.copy(), np.zeros((2, p.n, 4), f32)
    grids = np.zeros((get_num_threads(), p.g, p.g, 3), f32)

    def reset() -> None:
        x[:], v[:], C[:], F[:] = p.x, p.v, 0, (1, 0, 0, 1)

    return reset, repeat(p.steps, step, x, v, C, F, grids), lambda: [x, v, F]


@workload
def histogram(p: Problem) -> Workload:
    @parallel
    def step(x: Array, bins: Array, threads: int) -> None:
        copies = np.zeros((threads, 256), np.int32)
        for t in prange(threads):
            mine = copies[t]
            for value in x[t * len(x) // threads : (t + 1) * len(x) // threads]:
                mine[np.uint32(value * f32(256))] += 1
        for t in range(threads):
            for b in range(256):
                bins[b] += copies[t, b]

    bins = np.zeros(256, np.int32)
    return lambda: bins.fill(0), repeat(p.steps, step, p.x, bins, get_num_threads()), lambda: [bins]


@workload
def launch(p: Problem) -> Workload:
    step, x, y = serial(axpy), p.x, np.zeros_like(p.x)  # too small to be worth waking the thread pool

    def run() -> None:
        for k in range(p.steps):
            step(1.0 + k % 4, x, y)

    return lambda: y.fill(0), run, lambda: [y]


@workload
def broadcast(p: Problem) -> Workload:
    @parallel
    def step(a: Array, row: Array, col: Array, s: f32, out: Array) -> None:
        for i in prange(a.shape[0]):
            shift = col[i, 0]
            for j in range(a.shape[1]):
                out[i, j] = max(a[i, j] * row[j] + shift, ZERO) * s

    out = np.zeros_like(p.a)
    return None, repeat(p.steps, step, p.a, p.row, p.col, f32(1.5), out), lambda: [out]


if __name__ == "__main__":
    main("numba", ["cpu"])

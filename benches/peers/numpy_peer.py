"""NumPy, with numexpr for fused elementwise expressions and SciPy's BLAS for in-place updates."""

import numexpr as ne
import numpy as np
from numpy import float32 as f32
from scipy.linalg import blas

from common import Array, Problem, Workload, faster, keep, main, repeat, workload


@workload
def saxpy(p: Problem) -> Workload:
    y = p.y.copy()
    return lambda: np.copyto(y, p.y), repeat(p.steps, lambda: blas.saxpy(p.x, y, a=0.75)), lambda: [y]


@workload
def dot(p: Problem) -> Workload:
    return keep(lambda: [sum(p.x @ p.y for _ in range(p.steps))])


@workload
def jacobi(p: Problem) -> Workload:
    a, b = p.a.copy(), p.a.copy()

    def sweep(src: Array, dst: Array) -> None:
        out = np.add(src[:-2, 1:-1], src[2:, 1:-1], out=dst[1:-1, 1:-1])
        out += src[1:-1, :-2]
        out += src[1:-1, 2:]
        out *= 0.25

    def two_sweeps() -> None:
        sweep(a, b)
        sweep(b, a)

    return lambda: np.copyto(a, p.a), repeat(p.steps // 2, two_sweeps), lambda: [a]


@workload
def black_scholes(p: Problem) -> Workload:
    def cnd(d: Array) -> Array:
        k = 1 / (1 + 0.2316419 * abs(d))
        poly = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
        half: Array = np.copysign(0.5 - 0.39894228 * np.exp(-0.5 * d * d) * poly, d)
        return 0.5 + half

    def step() -> None:
        for lo in range(0, p.n, 1 << 14):  # blocks keep the temporaries in cache
            block = slice(lo, lo + (1 << 14))
            s, k, t = p.spot[block], p.strike[block], p.years[block]
            spread = 0.3 * np.sqrt(t)
            d1 = (np.log(s / k) + 0.065 * t) / spread
            n1, n2, paid = cnd(d1), cnd(d1 - spread), k * np.exp(-0.02 * t)
            out[0, block], out[1, block] = s * n1 - paid * n2, paid * (1 - n2) - s * (1 - n1)

    out = np.zeros((2, p.n), f32)
    return None, repeat(p.steps, step), lambda: out


@workload
def histogram(p: Problem) -> Workload:
    def step() -> None:
        for block in p.x.reshape(-1, index.size):
            np.multiply(block, 256, out=index, casting="unsafe")
            bins[:] += np.bincount(index, minlength=256)

    index, bins = np.zeros(1 << 16, np.intp), np.zeros(256, np.int32)
    return lambda: bins.fill(0), repeat(p.steps, step), lambda: [bins]


@workload
def broadcast(p: Problem) -> Workload:
    def in_place(out: Array) -> None:
        np.multiply(p.a, p.row, out=out)
        out += p.col
        np.maximum(out, 0, out=out)
        out *= 1.5

    def fused(out: Array) -> None:
        names = dict(a=p.a, row=p.row, col=p.col, s=f32(1.5))
        ne.evaluate("where(a * row + col > 0, a * row + col, 0) * s", names, out=out)

    out = np.zeros_like(p.a)
    return lambda: out.fill(0), faster(repeat(p.steps, in_place, out), repeat(p.steps, fused, out)), lambda: [out]


@workload
def matmul(p: Problem) -> Workload:
    c = p.c.copy()

    def run() -> None:  # BLAS is column-major, so it is handed the transposed equation and copies nothing
        blas.sgemm(0.5, p.b.T, p.a.T, beta=1, c=c.T, trans_a=True, overwrite_c=True)

    return lambda: np.copyto(c, p.c), run, lambda: [c]


@workload
def unique(p: Problem) -> Workload:
    return keep(lambda: np.unique(p.x, return_inverse=True, return_counts=True))


@workload
def unique_rows(p: Problem) -> Workload:
    def compute() -> tuple[Array, Array, Array]:  # several times faster than np.unique(axis=0), with the same result
        order = np.lexsort(p.x.T[::-1])
        rows = p.x.take(order, axis=0)
        first = np.concatenate([[True], (rows[1:] != rows[:-1]).any(axis=1)])
        inverse = np.empty_like(order)
        inverse[order] = np.cumsum(first) - 1
        return rows[first], inverse, np.diff(np.flatnonzero(first), append=p.n)

    return keep(compute)


if __name__ == "__main__":
    main("numpy", ["cpu"])

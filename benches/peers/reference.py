"""Computes every workload in f64 and writes expected.json: python reference.py [cpu|gpu] [a,b]

NumPy throughout, except three per-element loops that Numba compiles (strict f64, no fast-math).
Gradients are hand-derived adjoints, so they owe nothing to the autodiff systems they check.
"""

import json
import sys
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numba import njit, prange
from numpy.typing import ArrayLike

from common import SIZES, WORKLOADS, Array, Problem, checksum, problem, workload

# Each output, with its tolerance relative to that output's L2 norm.
Reference: TypeAlias = list[tuple[ArrayLike, float]]


@workload
def saxpy(p: Problem) -> Reference:
    return [(p.y + p.steps * 0.75 * p.x, 1e-5)]


@workload
def dot(p: Problem) -> Reference:
    return [(p.steps * (p.x * p.y).sum(), 1e-3)]


@workload
def jacobi(p: Problem) -> Reference:
    a = p.a
    for _ in range(p.steps):
        a[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
    return [(a, 1e-5)]


@njit(parallel=True)
def escape_counts(n: int) -> Array:
    count = np.zeros((n, n), np.int32)
    for i in prange(n):
        for j in range(n):
            c, z = complex(2.5 * (j + 0.5) / n - 2, 2.5 * (i + 0.5) / n - 1.25), 0j
            while count[i, j] < 128 and z.real**2 + z.imag**2 <= 4:
                z = z * z + c
                count[i, j] += 1
    return count


@workload
def mandelbrot(p: Problem) -> Reference:
    count = escape_counts(p.n)
    return [(count, 2e-2), (np.minimum(count, 16), 2e-3)]


@njit(parallel=True)
def accelerations(pos: Array, mass: Array) -> Array:
    acc = np.zeros_like(pos)
    for i in prange(len(pos)):
        ax = ay = az = 0.0
        for j in range(len(pos)):
            dx, dy, dz = pos[j, 0] - pos[i, 0], pos[j, 1] - pos[i, 1], pos[j, 2] - pos[i, 2]
            r2 = dx * dx + dy * dy + dz * dz + 0.01
            s = mass[j] / (r2 * np.sqrt(r2))
            ax, ay, az = ax + s * dx, ay + s * dy, az + s * dz
        acc[i, 0], acc[i, 1], acc[i, 2] = ax, ay, az
    return acc


@workload
def nbody(p: Problem) -> Reference:
    return [(accelerations(p.pos, p.mass), 1e-4)]


@workload
def black_scholes(p: Problem) -> Reference:
    def cnd(d: Array) -> Array:
        k = 1 / (1 + 0.2316419 * abs(d))
        poly = np.polyval([1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153, 0], k)
        tail = 0.39894228 * np.exp(-0.5 * d * d) * poly
        return np.where(d > 0, 1 - tail, tail)

    spread = 0.3 * np.sqrt(p.years)
    d1 = (np.log(p.spot / p.strike) + 0.065 * p.years) / spread
    n1, n2, paid = cnd(d1), cnd(d1 - spread), p.strike * np.exp(-0.02 * p.years)
    return [(p.spot * n1 - paid * n2, 2e-5), (paid * (1 - n2) - p.spot * (1 - n1), 2e-5)]


@njit
def blend(a: float, b: float) -> float:
    return min(a, b) - 0.5 * max(0.5 - abs(a - b), 0) ** 2


@njit
def scene(x: float, y: float, z: float) -> float:
    ball = np.sqrt((x + 0.8) ** 2 + (y - 1) ** 2 + z**2) - 1
    qx, qy, qz = abs(x - 0.9) - 0.5, abs(y - 0.6) - 0.5, abs(z) - 0.5
    box = np.sqrt(max(qx, 0) ** 2 + max(qy, 0) ** 2 + max(qz, 0) ** 2) + min(max(qx, qy, qz), 0) - 0.1
    ring = np.sqrt((np.sqrt(x**2 + z**2) - 2) ** 2 + (y - 0.3) ** 2) - 0.2
    return min(y, blend(blend(ball, box), ring))


@njit
def march(x: float, y: float, z: float, dx: float, dy: float, dz: float) -> float:
    t = 0.0
    for _ in range(96):
        s = scene(x + t * dx, y + t * dy, z + t * dz)
        if s < 0.001:
            return t
        t += s
        if t > 20:
            break
    return -1.0


@njit
def unit(x: float, y: float, z: float) -> tuple[float, float, float]:
    length = np.sqrt(x * x + y * y + z * z)
    return x / length, y / length, z / length


@njit(parallel=True)
def render(n: int) -> Array:
    image = np.empty((n, n))
    for i in prange(n):
        for j in range(n):
            dx, dy, dz = unit((j + 0.5) / n - 0.5, 0.25 - (i + 0.5) / n, 1.0)
            t = march(0.0, 2.0, -5.0, dx, dy, dz)
            if t < 0:
                image[i, j] = 0.5 + dy
                continue
            x, y, z = t * dx, 2 + t * dy, -5 + t * dz
            nx, ny, nz = unit(
                scene(x + 0.01, y, z) - scene(x - 0.01, y, z),
                scene(x, y + 0.01, z) - scene(x, y - 0.01, z),
                scene(x, y, z + 0.01) - scene(x, y, z - 0.01),
            )
            light = max(0.48 * nx + 0.8 * ny - 0.36 * nz, 0.0)
            if light > 0 and march(x + 0.02 * nx, y + 0.02 * ny, z + 0.02 * nz, 0.48, 0.8, -0.36) >= 0:
                light *= 0.25
            image[i, j] = 0.1 + 0.9 * light
    return image


@workload
def raymarch(p: Problem) -> Reference:
    return [(render(p.n), 5e-3)]


def scatter(index: Array, values: Array, n: int) -> Array:
    return np.stack([np.bincount(index, column, n) for column in values.T], axis=1)


@workload
def mpm(p: Problem) -> Reference:
    x, v, g, dt, eye = p.x, p.v, p.g, 0.1, np.eye(2)
    C, F = np.zeros((p.n, 2, 2)), np.tile(eye, (p.n, 1, 1))
    for _ in range(p.steps):
        base = np.floor(x - 0.5).astype(int)
        f = x - base
        w = [0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2]
        stencil = [
            ((base[:, 0] + a) * g + base[:, 1] + b, w[a][:, :1] * w[b][:, 1:], (a, b) - f) for a, b in np.ndindex(3, 3)
        ]
        F = (eye + dt * C) @ F
        J = (F[:, 0, 0] * F[:, 1, 1] - F[:, 0, 1] * F[:, 1, 0])[:, None, None]
        angle = np.arctan2(F[:, 1, 0] - F[:, 0, 1], F[:, 0, 0] + F[:, 1, 1])
        R = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], axis=1).reshape(-1, 2, 2)
        A = C - dt * (8 * (F - R) @ F.transpose(0, 2, 1) + 4 * J * (J - 1) * eye)
        mass = sum(scatter(node, weight, g * g) for node, weight, _ in stencil)
        gv = sum(scatter(node, weight * (v + np.einsum("pij,pj->pi", A, d)), g * g) for node, weight, d in stencil)
        gv = np.where(mass > 0, gv / np.maximum(mass, 1e-300) - (0, 0.01), 0).reshape(g, g, 2)
        for low, high in (gv[:3, :, 0], gv[-3:, :, 0]), (gv[:, :3, 1], gv[:, -3:, 1]):
            low[low < 0] = high[high > 0] = 0
        gv = gv.reshape(-1, 2)
        v = sum(weight * gv[node] for node, weight, _ in stencil)
        C = np.asarray(sum(4 * (weight * gv[node])[:, :, None] * d[:, None, :] for node, weight, d in stencil))
        x = x + dt * v
    return [(x, 2e-6), (v, 2e-4), (F, 1e-4)]


@workload
def histogram(p: Problem) -> Reference:
    return [(p.steps * np.bincount((p.x * 256).astype(int), minlength=256), 0)]


@workload
def launch(p: Problem) -> Reference:
    return [(p.x * sum(1 + k % 4 for k in range(p.steps)), 0)]


@workload
def grad_wave(p: Problem) -> Reference:
    def laplacian(u: Array) -> Array:
        return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]

    inner = np.s_[1:-1, 1:-1]
    u = [np.zeros_like(p.u1), p.u1]
    for _ in range(p.steps):
        u.append(np.pad(2 * u[-1][inner] - u[-2][inner] + p.c[inner] * laplacian(u[-1]), 1))
    grad_c, later, grad_u = np.zeros_like(p.c), np.zeros_like(p.c), u.pop()
    for _ in range(p.steps):
        now = np.pad(grad_u[inner], 1)
        grad_c[inner] += now[inner] * laplacian(u.pop())
        grad_u, later = 2 * now + laplacian(np.pad(p.c * now, 1)) - later, now
    return [(grad_c, 1e-4), (grad_u, 1e-4)]


@workload
def grad_springs(p: Problem) -> Reference:
    def springs(x: Array) -> tuple[Array, Array]:
        d = x[p.b] - x[p.a]
        return d, np.sqrt((d * d).sum(axis=1, keepdims=True) + 0.01)

    def spread(per_edge: Array) -> Array:
        return scatter(p.a, per_edge, p.n) - scatter(p.b, per_edge, p.n)

    dt, rest, xs, v = 0.05, p.rest[:, None], [p.x0], np.zeros_like(p.x0)
    for _ in range(p.steps):
        d, length = springs(xs[-1])
        v = 0.98 * v + dt * spread((1 - rest / length) * d)
        xs.append(xs[-1] + dt * v)
    grad_x, grad_v, grad_rest = xs.pop(), 0, 0
    for _ in range(p.steps):
        d, length = springs(xs.pop())
        grad_v = 0.98 * grad_v + dt * grad_x
        pull = dt * (grad_v[p.a] - grad_v[p.b])
        along = (pull * d).sum(axis=1, keepdims=True)
        grad_rest = grad_rest - along / length
        grad_x = grad_x - spread((1 - rest / length) * pull + along * rest / length**3 * d)
    return [(grad_rest, 1e-4), (grad_x, 1e-4)]


@workload
def broadcast(p: Problem) -> Reference:
    return [(np.maximum(p.a * p.row + p.col, 0) * 1.5, 1e-5)]


@workload
def matmul(p: Problem) -> Reference:
    return [(p.c + 0.5 * p.a @ p.b.T, 2e-5)]


@workload
def unique(p: Problem) -> Reference:
    return [(part, 0) for part in np.unique(p.x, return_inverse=True, return_counts=True)]


@workload
def unique_rows(p: Problem) -> Reference:
    return [(part, 0) for part in np.unique(p.x, axis=0, return_inverse=True, return_counts=True)]


def expect(name: str, size_class: str) -> dict[str, list[float]]:
    p = problem(name, size_class)
    for key, value in vars(p).items():
        if getattr(value, "dtype", None) == np.float32:
            setattr(p, key, value.astype(np.float64))
    results = WORKLOADS[name](p)
    limits = [tolerance * np.linalg.norm(np.ravel(array).astype(np.float64)) for array, tolerance in results]
    return dict(
        checksum=checksum(array for array, _ in results),
        tolerance=[float(f"{limit:.3g}") for limit in limits for _ in range(4)],
    )


if __name__ == "__main__":
    path = Path(__file__).with_name("expected.json")
    expected = json.loads(path.read_text()) if path.exists() else dict(cpu={}, gpu={})
    for size_class in sys.argv[1:2] or ["cpu", "gpu"]:
        for name in sys.argv[2].split(",") if sys.argv[2:] else SIZES:
            known = {**expected[size_class], name: expect(name, size_class)}
            expected[size_class] = {key: known[key] for key in SIZES if key in known}
            path.write_text(json.dumps(expected, indent=1) + "\n")
            print(size_class, name, flush=True)

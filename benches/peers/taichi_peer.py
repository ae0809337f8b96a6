"""Taichi, on the CPU or CUDA. Where a loop nest of another shape is quicker on the CPU, ON_CPU selects it."""

import os
from typing import Any

import numpy as np
import taichi as ti
from taichi.math import ivec2, vec2, vec3

from common import Array, Outputs, Problem, Workload, main, repeat, workload

Template: Any = ti.template()  # Taichi wants this value as an annotation, where mypy accepts no call
ON_CPU = True  # set by `start`


def field(array: Array, **options: bool) -> ti.Field:
    """A scalar field holding a copy of `array`."""
    out = ti.field(ti.f32 if array.dtype == np.float32 else ti.i32, array.shape, **options)
    out.from_numpy(array)
    return out


def read(*fields: ti.Field) -> Outputs:
    return lambda: [f.to_numpy() for f in fields]


@workload
def saxpy(p: Problem) -> Workload:
    x, y = field(p.x), field(p.y)

    @ti.kernel
    def step(a: ti.f32):
        for i in x:
            y[i] = a * x[i] + y[i]

    return lambda: y.from_numpy(p.y), repeat(p.steps, step, 0.75), read(y)


@workload
def dot(p: Problem) -> Workload:
    x, y, total = field(p.x), field(p.y), ti.field(ti.f32, ())

    @ti.kernel
    def step():
        if ti.static(ON_CPU):
            for block in range(x.shape[0] // 4096):
                partial = 0.0
                for j in range(4096):
                    partial += x[block * 4096 + j] * y[block * 4096 + j]
                total[None] += partial
        else:
            for i in x:
                total[None] += x[i] * y[i]

    return lambda: total.fill(0), repeat(p.steps, step), read(total)


@workload
def jacobi(p: Problem) -> Workload:
    n, a, b = p.n, field(p.a), field(p.a)

    @ti.kernel
    def sweep(src: Template, dst: Template):
        if ti.static(ON_CPU):
            ti.loop_config(block_dim=32)
            for i in range(1, n - 1):
                for j in range(1, n - 1):
                    dst[i, j] = 0.25 * (src[i - 1, j] + src[i + 1, j] + src[i, j - 1] + src[i, j + 1])
        else:
            for i, j in src:
                if 0 < i < n - 1 and 0 < j < n - 1:
                    dst[i, j] = 0.25 * (src[i - 1, j] + src[i + 1, j] + src[i, j - 1] + src[i, j + 1])

    return lambda: a.from_numpy(p.a), repeat(p.steps // 2, lambda: (sweep(a, b), sweep(b, a))), read(a)


@workload
def mandelbrot(p: Problem) -> Workload:
    n, count = p.n, ti.field(ti.i32, (p.n, p.n))

    @ti.kernel
    def run():
        for i, j in count:
            c = vec2(2.5 * (j + 0.5) / n - 2, 2.5 * (i + 0.5) / n - 1.25)
            z, k = vec2(0), 0
            while k < 128 and z.norm_sqr() <= 4:
                z = vec2(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c
                k += 1
            count[i, j] = k

    return None, run, lambda: [count.to_numpy(), np.minimum(count.to_numpy(), 16)]


@workload
def nbody(p: Problem) -> Workload:
    n, mass = p.n, field(p.mass)
    pos, acc = vec3.field(shape=n, layout=ti.Layout.SOA), vec3.field(shape=n)
    pos.from_numpy(p.pos)

    @ti.kernel
    def run():
        for i in range(n):
            here, total = pos[i], vec3(0)
            for j in range(n):
                d = pos[j] - here
                r = ti.rsqrt(d.norm_sqr() + 0.01)
                total += mass[j] * r * r * r * d
            acc[i] = total

    return None, run, read(acc)


@workload
def black_scholes(p: Problem) -> Workload:
    spot, strike, years = field(p.spot), field(p.strike), field(p.years)
    call, put = ti.field(ti.f32, p.n), ti.field(ti.f32, p.n)

    @ti.func
    def cnd(d: ti.f32) -> ti.f32:
        k = 1 / (1 + 0.2316419 * abs(d))
        poly = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
        tail = 0.39894228 * ti.exp(-0.5 * d * d) * poly
        return ti.select(d > 0, 1 - tail, tail)

    @ti.kernel
    def step():
        for i in spot:
            s, t = spot[i], years[i]
            spread = 0.3 * ti.sqrt(t)
            d1 = (ti.log(s / strike[i]) + 0.065 * t) / spread
            n1, n2, paid = cnd(d1), cnd(d1 - spread), strike[i] * ti.exp(-0.02 * t)
            call[i] = s * n1 - paid * n2
            put[i] = paid * (1 - n2) - s * (1 - n1)

    return None, repeat(p.steps, step), read(call, put)


@workload
def raymarch(p: Problem) -> Workload:
    n, image = p.n, ti.field(ti.f32, (p.n, p.n))

    @ti.func
    def blend(a: ti.f32, b: ti.f32) -> ti.f32:
        h = ti.max(0.5 - abs(a - b), 0)
        return ti.min(a, b) - 0.5 * h * h

    @ti.func
    def scene(x: vec3) -> ti.f32:
        ball = (x - vec3(-0.8, 1, 0)).norm() - 1
        q = abs(x - vec3(0.9, 0.6, 0)) - 0.5
        box = ti.max(q, 0).norm() + ti.min(q.max(), 0) - 0.1
        ring = vec2(x.xz.norm() - 2, x.y - 0.3).norm() - 0.2
        return ti.min(x.y, blend(blend(ball, box), ring))

    @ti.func
    def march(origin: vec3, ray: vec3) -> ti.f32:
        t, hit = 0.0, -1.0
        for _ in range(96):
            s = scene(origin + t * ray)
            if s < 0.001:
                hit = t
                break
            t += s
            if t > 20:
                break
        return hit

    @ti.func
    def slope(x: vec3, h: vec3) -> ti.f32:
        return scene(x + h) - scene(x - h)

    @ti.kernel
    def run():
        for i, j in image:
            eye, sun = vec3(0, 2, -5), vec3(0.48, 0.8, -0.36)
            ray = vec3((j + 0.5) / n - 0.5, 0.25 - (i + 0.5) / n, 1).normalized()
            t, shade = march(eye, ray), 0.5 + ray.y
            if t >= 0:
                x = eye + t * ray
                normal = vec3(
                    slope(x, vec3(0.01, 0, 0)), slope(x, vec3(0, 0.01, 0)), slope(x, vec3(0, 0, 0.01))
                ).normalized()
                light = ti.max(normal.dot(sun), 0)
                if light > 0:
                    if march(x + 0.02 * normal, sun) >= 0:
                        light *= 0.25
                shade = 0.1 + 0.9 * light
            image[i, j] = shade

    return None, run, read(image)


@workload
def mpm(p: Problem) -> Workload:
    g, dt = p.g, 0.1
    x, v = vec2.field(shape=p.n), vec2.field(shape=p.n)
    C, F = ti.math.mat2.field(shape=p.n), ti.math.mat2.field(shape=p.n)
    grid = vec3.field(shape=(g, g))  # momentum (then velocity) and mass

    @ti.func
    def spline(position: vec2) -> tuple[ivec2, vec2, vec2, vec2, vec2]:
        base = int(position - 0.5)
        f = position - base
        return base, f, 0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2

    @ti.kernel
    def step():
        for i, j in grid:
            grid[i, j] = vec3(0)
        for k in x:
            base, f, w0, w1, w2 = spline(x[k])
            w, eye = [w0, w1, w2], ti.Matrix.identity(ti.f32, 2)
            Fk, vk = (eye + dt * C[k]) @ F[k], v[k]
            F[k] = Fk
            J, r = Fk.determinant(), vec2(Fk[0, 0] + Fk[1, 1], Fk[1, 0] - Fk[0, 1]).normalized()
            R = ti.Matrix([[r.x, -r.y], [r.y, r.x]])
            A = C[k] - dt * (8 * (Fk - R) @ Fk.transpose() + 4 * J * (J - 1) * eye)
            for a, b in ti.static(ti.ndrange(3, 3)):
                grid[base.x + a, base.y + b] += w[a].x * w[b].y * vec3(vk + A @ (vec2(a, b) - f), 1)
        for i, j in grid:
            node = grid[i, j]
            if node.z > 0:
                u = node.xy / node.z - vec2(0, 0.01)
                if (i < 3 and u.x < 0) or (i >= g - 3 and u.x > 0):
                    u.x = 0
                if (j < 3 and u.y < 0) or (j >= g - 3 and u.y > 0):
                    u.y = 0
                grid[i, j] = vec3(u, node.z)
        for k in x:
            base, f, w0, w1, w2 = spline(x[k])
            w, vk, Ck = [w0, w1, w2], vec2(0), ti.Matrix.zero(ti.f32, 2, 2)
            for a, b in ti.static(ti.ndrange(3, 3)):
                share = w[a].x * w[b].y * grid[base.x + a, base.y + b].xy
                vk += share
                Ck += share.outer_product(vec2(a, b) - f)
            x[k], v[k], C[k] = x[k] + dt * vk, vk, 4 * Ck

    def reset() -> None:
        x.from_numpy(p.x)
        v.from_numpy(p.v)
        C.fill(0)
        F.fill([[1, 0], [0, 1]])

    return reset, repeat(p.steps, step), read(x, v, F)


@workload
def histogram(p: Problem) -> Workload:
    x, bins, copies = field(p.x), ti.field(ti.i32, 256), ti.field(ti.i32, (256, 256))
    n, share = p.n, p.n // 256

    @ti.kernel
    def step():  # 256 copies of the bins keep the threads off each other's counters
        if ti.static(ON_CPU):
            ti.loop_config(block_dim=1)
            for c in range(256):
                for i in range(c * share, (c + 1) * share):
                    b = int(x[i] * 256)
                    copies[c, b] = copies[c, b] + 1
        else:
            for i in range(n):
                copies[(i >> 8) & 255, int(x[i] * 256)] += 1
        for c, b in copies:
            bins[b] += copies[c, b]
            copies[c, b] = 0

    return lambda: bins.fill(0), repeat(p.steps, step), read(bins)


@workload
def launch(p: Problem) -> Workload:
    x, y = field(p.x), ti.field(ti.f32, p.n)

    @ti.kernel
    def step(a: ti.f32):
        ti.loop_config(serialize=ON_CPU)  # too small to be worth waking the thread pool
        for i in range(p.n):
            y[i] = a * x[i] + y[i]

    def run() -> None:
        for k in range(p.steps):
            step(1.0 + k % 4)

    return lambda: y.fill(0), run, read(y)


@workload
def grad_wave(p: Problem) -> Workload:
    n, last = p.n, p.steps + 1
    u1, c = field(p.u1, needs_grad=True), field(p.c, needs_grad=True)
    u, loss = ti.field(ti.f32, (last + 1, n, n), needs_grad=True), ti.field(ti.f32, (), needs_grad=True)

    @ti.kernel
    def begin():
        for i, j in u1:
            u[1, i, j] = u1[i, j]

    @ti.kernel
    def step(t: ti.i32):
        for i, j in c:
            if 0 < i < n - 1 and 0 < j < n - 1:
                here = u[t, i, j]
                around = u[t, i - 1, j] + u[t, i + 1, j] + u[t, i, j - 1] + u[t, i, j + 1]
                u[t + 1, i, j] = 2 * here - u[t - 1, i, j] + c[i, j] * (around - 4 * here)

    @ti.kernel
    def end():
        for i, j in u1:
            loss[None] += 0.5 * u[last, i, j] ** 2

    def run() -> None:
        with ti.ad.Tape(loss):
            begin()
            for t in range(1, last):
                step(t)
            end()

    return None, run, read(c.grad, u1.grad)


@workload
def grad_springs(p: Problem) -> Workload:
    n, steps, dt = p.n, p.steps, 0.05
    a, b, rest = field(p.a), field(p.b), field(p.rest, needs_grad=True)
    x0, loss = vec3.field(shape=n, needs_grad=True), ti.field(ti.f32, (), needs_grad=True)
    x, v, force = (vec3.field(shape=(steps + 1, n), needs_grad=True) for _ in range(3))
    x0.from_numpy(p.x0)

    @ti.kernel
    def begin():
        for i in x0:
            x[0, i] = x0[i]

    @ti.kernel
    def pull(t: ti.i32):
        for e in a:
            d = x[t, b[e]] - x[t, a[e]]
            f = (1 - rest[e] / ti.sqrt(d.norm_sqr() + 0.01)) * d
            force[t, a[e]] += f
            force[t, b[e]] -= f

    @ti.kernel
    def move(t: ti.i32):
        for i in x0:
            speed = 0.98 * v[t, i] + dt * force[t, i]
            v[t + 1, i] = speed
            x[t + 1, i] = x[t, i] + dt * speed

    @ti.kernel
    def end():
        for i in x0:
            loss[None] += 0.5 * x[steps, i].norm_sqr()

    def run() -> None:
        force.fill(0)
        with ti.ad.Tape(loss):
            begin()
            for t in range(steps):
                pull(t)
                move(t)
            end()

    return None, run, read(rest.grad, x0.grad)


@workload
def broadcast(p: Problem) -> Workload:
    a, row, col, out = field(p.a), field(p.row), field(p.col[:, 0].copy()), ti.field(ti.f32, p.a.shape)

    @ti.kernel
    def step(s: ti.f32):
        if ti.static(ON_CPU):
            for i in col:
                shift = col[i]
                for j in range(row.shape[0]):
                    out[i, j] = ti.max(a[i, j] * row[j] + shift, 0) * s
        else:
            for i, j in out:
                out[i, j] = ti.max(a[i, j] * row[j] + col[i], 0) * s

    return None, repeat(p.steps, step, 1.5), read(out)


def start(device: str) -> None:
    global ON_CPU
    ON_CPU = device == "cpu"
    os.environ["TI_SKIP_VERSION_CHECK"] = "ON"  # otherwise `init` looks for a newer release online
    ti.init(arch=ti.cpu if ON_CPU else ti.cuda, enable_fallback=False, device_memory_GB=8)


if __name__ == "__main__":
    main("taichi", ["cpu", "cuda"], start, ti.sync)

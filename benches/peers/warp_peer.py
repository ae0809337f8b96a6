"""NVIDIA Warp, on the CPU (where it uses one thread) or CUDA. Multi-launch runs replay a captured graph."""

from typing import TypeAlias

import numpy as np
import warp as wp

from common import Action, Outputs, Problem, Workload, main, workload

OPTIONS = dict(fast_math=True, optimization_level=3, default_grid_stride=False)
# One module per kernel, so that a workload compiles only what it uses.
kernel = wp.kernel(module="unique", module_options=dict(OPTIONS, enable_backward=False))
differentiable = wp.kernel(module="unique", module_options=OPTIONS)
Floats: TypeAlias = wp.array[float]
Floats2: TypeAlias = wp.array2d[float]
Ints: TypeAlias = wp.array[int]
Ints2: TypeAlias = wp.array2d[int]
Vec2s: TypeAlias = wp.array[wp.vec2]
Vec3s: TypeAlias = wp.array[wp.vec3]
Mat2s: TypeAlias = wp.array[wp.mat22]
Grid: TypeAlias = wp.array2d[wp.vec3]
TILE = 2048


def graph(steps: int, step: Action) -> Action:
    """Runs `step` that many times. The warm-up call compiles and captures; later calls replay."""
    captured: list[wp.Graph] = []

    def run() -> None:
        if not captured:
            step()
            with wp.ScopedCapture(force_module_load=False) as capture:
                for _ in range(steps):
                    step()
            captured.append(capture.graph)
        wp.capture_launch(captured[0])

    return run


def read(*arrays: wp.array) -> Outputs:
    return lambda: [array.numpy() for array in arrays]


@kernel
def axpy(a: float, x: Floats, y: Floats) -> None:
    i = wp.tid()
    y[i] = a * x[i] + y[i]


@workload
def saxpy(p: Problem) -> Workload:
    x, y = wp.array(p.x), wp.array(p.y)
    return lambda: y.assign(p.y), graph(p.steps, lambda: wp.launch(axpy, p.n, [0.75, x, y])), read(y)


@kernel
def dot_atomic(x: Floats, y: Floats, total: Floats) -> None:
    i = wp.tid()
    wp.atomic_add(total, 0, x[i] * y[i])


@kernel
def dot_tiles(x: Floats, y: Floats, total: Floats) -> None:
    i = wp.tid()
    products = wp.tile_map(wp.mul, wp.tile_load(x, TILE, i * TILE), wp.tile_load(y, TILE, i * TILE))
    wp.tile_atomic_add(total, wp.tile_sum(products))


@workload
def dot(p: Problem) -> Workload:
    x, y, total = wp.array(p.x), wp.array(p.y), wp.zeros(1)

    def step() -> None:
        if x.device.is_cpu:
            wp.launch(dot_atomic, p.n, [x, y, total])
        else:
            wp.launch_tiled(dot_tiles, dim=[p.n // TILE], inputs=[x, y, total], block_dim=256)

    return total.zero_, graph(p.steps, step), read(total)


@kernel
def sweep(src: Floats2, dst: Floats2) -> None:
    i, j = wp.tid()
    dst[i + 1, j + 1] = 0.25 * (src[i, j + 1] + src[i + 2, j + 1] + src[i + 1, j] + src[i + 1, j + 2])


@workload
def jacobi(p: Problem) -> Workload:
    a, b, inner = wp.array(p.a), wp.array(p.a), (p.n - 2, p.n - 2)
    run = graph(p.steps // 2, lambda: (wp.launch(sweep, inner, [a, b]), wp.launch(sweep, inner, [b, a])))
    return lambda: a.assign(p.a), run, read(a)


@kernel
def escape(pixel: float, count: Ints2) -> None:
    i, j = wp.tid()
    c = wp.vec2((float(j) + 0.5) * pixel - 2.0, (float(i) + 0.5) * pixel - 1.25)
    z = wp.vec2(0.0)
    k = int(0)
    while k < 128 and wp.length_sq(z) <= 4.0:
        z = wp.vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c
        k += 1
    count[i, j] = k


@workload
def mandelbrot(p: Problem) -> Workload:
    count = wp.zeros((p.n, p.n), dtype=int)
    run = graph(1, lambda: wp.launch(escape, count.shape, [2.5 / p.n, count]))
    return None, run, lambda: [count.numpy(), np.minimum(count.numpy(), 16)]


@kernel
def forces(body: wp.array[wp.vec4], acc: Vec3s) -> None:
    i = wp.tid()
    here = body[i]
    total = wp.vec3(0.0)
    for j in range(body.shape[0]):
        other = body[j]
        d = wp.vec3(other.x - here.x, other.y - here.y, other.z - here.z)
        r = 1.0 / wp.sqrt(wp.length_sq(d) + 0.01)
        total += other.w * r * r * r * d
    acc[i] = total


@workload
def nbody(p: Problem) -> Workload:
    body, acc = wp.array(np.column_stack([p.pos, p.mass]), dtype=wp.vec4), wp.zeros(p.n, dtype=wp.vec3)
    return None, graph(1, lambda: wp.launch(forces, p.n, [body, acc])), read(acc)


@wp.func
def cnd(d: float) -> float:
    k = 1.0 / (1.0 + 0.2316419 * wp.abs(d))
    poly = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = 0.39894228 * wp.exp(-0.5 * d * d) * poly
    return wp.where(d > 0.0, 1.0 - tail, tail)


@kernel
def price(spot: Floats, strike: Floats, years: Floats, call: Floats, put: Floats) -> None:
    i = wp.tid()
    s, k, t = spot[i], strike[i], years[i]
    spread = 0.3 * wp.sqrt(t)
    d1 = (wp.log(s / k) + 0.065 * t) / spread
    n1, n2, paid = cnd(d1), cnd(d1 - spread), k * wp.exp(-0.02 * t)
    call[i] = s * n1 - paid * n2
    put[i] = paid * (1.0 - n2) - s * (1.0 - n1)


@workload
def black_scholes(p: Problem) -> Workload:
    args = [wp.array(p.spot), wp.array(p.strike), wp.array(p.years), wp.zeros(p.n), wp.zeros(p.n)]
    return None, graph(p.steps, lambda: wp.launch(price, p.n, args)), read(*args[3:])


@wp.func
def blend(a: float, b: float) -> float:
    h = wp.max(0.5 - wp.abs(a - b), 0.0)
    return wp.min(a, b) - 0.5 * h * h


@wp.func
def scene(x: wp.vec3) -> float:
    ball = wp.length(x - wp.vec3(-0.8, 1.0, 0.0)) - 1.0
    q = wp.abs(x - wp.vec3(0.9, 0.6, 0.0)) - wp.vec3(0.5)
    box = wp.length(wp.max(q, wp.vec3(0.0))) + wp.min(wp.max(q), 0.0) - 0.1
    ring = wp.length(wp.vec2(wp.length(wp.vec2(x.x, x.z)) - 2.0, x.y - 0.3)) - 0.2
    return wp.min(x.y, blend(blend(ball, box), ring))


@wp.func
def march(origin: wp.vec3, ray: wp.vec3) -> float:
    t = float(0.0)
    for _ in range(96):
        s = scene(origin + t * ray)
        if s < 0.001:
            return t
        t += s
        if t > 20.0:
            break
    return -1.0


@wp.func
def slope(x: wp.vec3, hx: float, hy: float, hz: float) -> float:
    return scene(x + wp.vec3(hx, hy, hz)) - scene(x - wp.vec3(hx, hy, hz))


@kernel
def render(pixel: float, image: Floats2) -> None:
    i, j = wp.tid()
    eye, sun = wp.vec3(0.0, 2.0, -5.0), wp.vec3(0.48, 0.8, -0.36)
    ray = wp.normalize(wp.vec3((float(j) + 0.5) * pixel - 0.5, 0.25 - (float(i) + 0.5) * pixel, 1.0))
    t = march(eye, ray)
    if t < 0.0:
        image[i, j] = 0.5 + ray.y
        return
    x = eye + t * ray
    normal = wp.normalize(wp.vec3(slope(x, 0.01, 0.0, 0.0), slope(x, 0.0, 0.01, 0.0), slope(x, 0.0, 0.0, 0.01)))
    light = wp.max(wp.dot(normal, sun), 0.0)
    if light > 0.0:
        if march(x + 0.02 * normal, sun) >= 0.0:
            light *= 0.25
    image[i, j] = 0.1 + 0.9 * light


@workload
def raymarch(p: Problem) -> Workload:
    image = wp.zeros((p.n, p.n))
    return None, graph(1, lambda: wp.launch(render, image.shape, [1 / p.n, image])), read(image)


@wp.func
def spline(position: float) -> tuple[int, float, wp.vec3]:
    base = int(position - 0.5)
    f = position - float(base)
    lo, mid, hi = 1.5 - f, f - 1.0, f - 0.5
    return base, f, wp.vec3(0.5 * lo * lo, 0.75 - mid * mid, 0.5 * hi * hi)


@kernel
def to_grid(x: Vec2s, v: Vec2s, C: Mat2s, F: Mat2s, grid: Grid) -> None:
    k = wp.tid()
    i, fx, wx = spline(x[k].x)
    j, fy, wy = spline(x[k].y)
    eye, vk, Ck = wp.identity(n=2, dtype=float), v[k], C[k]
    Fk = (eye + 0.1 * Ck) @ F[k]
    F[k] = Fk
    J, r = wp.determinant(Fk), wp.normalize(wp.vec2(Fk[0, 0] + Fk[1, 1], Fk[1, 0] - Fk[0, 1]))
    A = Ck - 0.1 * (8.0 * (Fk - wp.mat22(r.x, -r.y, r.y, r.x)) @ wp.transpose(Fk) + 4.0 * J * (J - 1.0) * eye)
    for a in range(3):
        for b in range(3):
            u = vk + A @ wp.vec2(float(a) - fx, float(b) - fy)
            wp.atomic_add(grid, i + a, j + b, wx[a] * wy[b] * wp.vec3(u.x, u.y, 1.0))


@kernel
def on_grid(grid: Grid) -> None:
    i, j = wp.tid()
    node, g = grid[i, j], grid.shape[0]
    if node.z > 0.0:
        ux, uy = node.x / node.z, node.y / node.z - 0.01
        ux = wp.where((i < 3 and ux < 0.0) or (i >= g - 3 and ux > 0.0), 0.0, ux)
        uy = wp.where((j < 3 and uy < 0.0) or (j >= g - 3 and uy > 0.0), 0.0, uy)
        grid[i, j] = wp.vec3(ux, uy, node.z)


@kernel
def from_grid(x: Vec2s, v: Vec2s, C: Mat2s, grid: Grid) -> None:
    k = wp.tid()
    i, fx, wx = spline(x[k].x)
    j, fy, wy = spline(x[k].y)
    vk, Ck = wp.vec2(0.0), wp.mat22(0.0)
    for a in range(3):
        for b in range(3):
            node = grid[i + a, j + b]
            share = wx[a] * wy[b] * wp.vec2(node.x, node.y)
            vk += share
            Ck += wp.outer(share, wp.vec2(float(a) - fx, float(b) - fy))
    x[k] = x[k] + 0.1 * vk
    v[k] = vk
    C[k] = 4.0 * Ck


@workload
def mpm(p: Problem) -> Workload:
    x, v, C, F = (wp.zeros(p.n, dtype=dtype) for dtype in (wp.vec2, wp.vec2, wp.mat22, wp.mat22))
    grid = wp.zeros((p.g, p.g), dtype=wp.vec3)

    def reset() -> None:
        x.assign(p.x)
        v.assign(p.v)
        C.zero_()
        F.fill_(wp.mat22(1, 0, 0, 1))

    def step() -> None:
        grid.zero_()
        wp.launch(to_grid, p.n, [x, v, C, F, grid])
        wp.launch(on_grid, grid.shape, [grid])
        wp.launch(from_grid, p.n, [x, v, C, grid])

    return reset, graph(p.steps, step), read(x, v, F)


@kernel
def tally(x: Floats, copies: Ints2) -> None:
    i = wp.tid()
    wp.atomic_add(copies, (i >> 8) & 255, int(x[i] * 256.0), 1)


@kernel
def merge(copies: Ints2, bins: Ints) -> None:
    c, b = wp.tid()
    wp.atomic_add(bins, b, copies[c, b])
    copies[c, b] = 0


@workload
def histogram(p: Problem) -> Workload:  # 256 copies of the bins keep the threads off each other's counters
    x, bins, copies = wp.array(p.x), wp.zeros(256, dtype=int), wp.zeros((256, 256), dtype=int)
    run = graph(p.steps, lambda: (wp.launch(tally, p.n, [x, copies]), wp.launch(merge, copies.shape, [copies, bins])))
    return bins.zero_, run, read(bins)


@workload
def launch(p: Problem) -> Workload:  # graphs are not allowed here; recorded launches are Warp's next quickest way
    x, y = wp.array(p.x), wp.zeros(p.n)
    commands: list[wp.Launch] = []

    def run() -> None:
        commands[:] = commands or [wp.launch(axpy, p.n, [1.0 + k, x, y], record_cmd=True) for k in range(4)]
        for k in range(p.steps):
            commands[k % 4].launch()

    return y.zero_, run, read(y)


def gradient(forward: Action, loss: Floats) -> Action:
    tape = wp.Tape()

    def both() -> None:
        tape.reset()  # zeroes the gradients
        loss.zero_()
        with tape:
            forward()
        tape.backward(loss)

    return graph(1, both)


@differentiable
def half_squares(x: Floats, loss: Floats) -> None:
    i = wp.tid()
    tile = wp.tile_load(x, TILE, i * TILE)
    wp.tile_atomic_add(loss, 0.5 * wp.tile_sum(wp.tile_map(wp.mul, tile, tile)))


def add_loss(flat: Floats, loss: Floats) -> None:
    wp.launch_tiled(half_squares, dim=[flat.size // TILE], inputs=[flat], outputs=[loss], block_dim=256)


@differentiable
def wave(c: Floats2, before: Floats2, now: Floats2, after: Floats2) -> None:
    row, col = wp.tid()
    i, j = row + 1, col + 1
    here = now[i, j]
    around = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1]
    after[i, j] = 2.0 * here - before[i, j] + c[i, j] * (around - 4.0 * here)


@workload
def grad_wave(p: Problem) -> Workload:
    c, loss = wp.array(p.c, requires_grad=True), wp.zeros(1, requires_grad=True)
    u = [wp.zeros_like(c) for _ in range(p.steps + 2)]
    u[1].assign(p.u1)
    last = u[-1].flatten()

    def forward() -> None:
        for t in range(1, p.steps + 1):
            wp.launch(wave, (p.n - 2, p.n - 2), [c, u[t - 1], u[t]], [u[t + 1]])
        add_loss(last, loss)

    return None, gradient(forward, loss), read(c.grad, u[1].grad)


@differentiable
def pull(a: Ints, b: Ints, rest: Floats, x: Vec3s, force: Vec3s) -> None:
    e = wp.tid()
    i, j = a[e], b[e]
    d = x[j] - x[i]
    f = (1.0 - rest[e] / wp.sqrt(wp.length_sq(d) + 0.01)) * d
    wp.atomic_add(force, i, f)
    wp.atomic_sub(force, j, f)


@differentiable
def move(force: Vec3s, x: Vec3s, v: Vec3s, next_x: Vec3s, next_v: Vec3s) -> None:
    i = wp.tid()
    speed = 0.98 * v[i] + 0.05 * force[i]
    next_v[i] = speed
    next_x[i] = x[i] + 0.05 * speed


@workload
def grad_springs(p: Problem) -> Workload:
    a, b = wp.array(p.a), wp.array(p.b)
    rest, loss = wp.array(p.rest, requires_grad=True), wp.zeros(1, requires_grad=True)
    x, v, force = ([wp.zeros(p.n, dtype=wp.vec3, requires_grad=True) for _ in range(p.steps + 1)] for _ in range(3))
    x[0].assign(p.x0)
    last = x[-1].view(float).flatten()

    def forward() -> None:
        for t in range(p.steps):
            force[t].zero_()
            wp.launch(pull, 4 * p.n, [a, b, rest, x[t]], [force[t]])
            wp.launch(move, p.n, [force[t], x[t], v[t]], [x[t + 1], v[t + 1]])
        add_loss(last, loss)

    return None, gradient(forward, loss), read(rest.grad, x[0].grad)


@kernel
def rectify(a: Floats2, row: Floats, col: Floats, s: float, out: Floats2) -> None:
    i, j = wp.tid()
    out[i, j] = wp.max(a[i, j] * row[j] + col[i], 0.0) * s


@workload
def broadcast(p: Problem) -> Workload:
    args = [wp.array(p.a), wp.array(p.row), wp.array(p.col.ravel()), 1.5, wp.zeros(p.a.shape)]
    return None, graph(p.steps, lambda: wp.launch(rectify, p.a.shape, args)), read(args[-1])


if __name__ == "__main__":
    wp.config.log_level = wp.LOG_WARNING
    main("warp", ["cpu", "cuda"], wp.set_device, wp.synchronize_device)

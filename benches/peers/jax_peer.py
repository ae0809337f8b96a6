"""JAX under jit, on the CPU or CUDA. Buffers are donated, so that updates happen in place."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import ArrayLike

from common import Array, Problem, Workload, main, workload

Arrays: TypeAlias = Sequence[jax.Array]
Pair: TypeAlias = tuple[jax.Array, jax.Array]


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def iterate(
    step: Callable[..., Sequence[jax.Array]],
    state: Sequence[ArrayLike],
    *inputs: ArrayLike,
    calls: int = 1,
    outputs: Callable[[list[Array]], list[Array]] = lambda state: state,
) -> Workload:
    """Times `calls` calls of the jitted `state = step(*state, *inputs)`."""
    jitted = jax.jit(step, donate_argnums=range(len(state)), keep_unused=True)
    inputs = jax.block_until_ready([jnp.array(x) for x in inputs])
    live: list[jax.Array] = []

    def reset() -> None:
        live[:] = jax.block_until_ready([jnp.array(x) for x in state])

    def run() -> None:
        for _ in range(calls):
            live[:] = jitted(*live, *inputs)
        jax.block_until_ready(live)

    return reset, run, lambda: outputs([np.asarray(x) for x in live])


@workload
def saxpy(p: Problem) -> Workload:
    return iterate(lambda y, x: [0.75 * x + y], [p.y], p.x, calls=p.steps)


@workload
def dot(p: Problem) -> Workload:
    return iterate(lambda total, x, y: [total + jnp.sum(x * y)], [np.float32(0)], p.x, p.y, calls=p.steps)


def shifted(u: jax.Array) -> jax.Array:
    """The four neighbours of every interior cell, summed."""
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


@workload
def jacobi(p: Problem) -> Workload:
    def sweep(src: jax.Array, dst: jax.Array) -> jax.Array:
        return dst.at[1:-1, 1:-1].set(0.25 * shifted(src))

    def two_sweeps(_: jax.Array, pair: Pair) -> Pair:
        b = sweep(*pair)
        return sweep(b, pair[0]), b

    return iterate(lambda *pair: lax.fori_loop(0, p.steps // 2, two_sweeps, pair), [p.a, p.a], outputs=lambda s: s[:1])


@workload
def mandelbrot(p: Problem) -> Workload:
    def render(
        _: jax.Array, axis: jax.Array
    ) -> Arrays:  # no early exit, but unrolled iterations fuse into vectorized loops
        def iteration(_: jax.Array, state: Arrays) -> Arrays:
            x, y, count = state
            return x * x - y * y + (axis - 2), 2 * x * y + (axis - 1.25)[:, None], count + (x * x + y * y <= 4)

        zero = jnp.zeros((p.n, p.n))
        return lax.fori_loop(0, 128, iteration, (zero, zero, zero.astype(int)), unroll=8 if on_cpu() else 32)[2:]

    axis = 2.5 * (np.arange(p.n, dtype=np.float32) + 0.5) / p.n
    return iterate(render, [np.zeros((p.n, p.n), np.int32)], axis, outputs=lambda s: [s[0], np.minimum(s[0], 16)])


@workload
def nbody(p: Problem) -> Workload:
    def forces(_: jax.Array, columns: jax.Array, mass: jax.Array) -> Arrays:
        def one(here: jax.Array) -> jax.Array:
            d = [column - h for column, h in zip(columns, here, strict=True)]
            r = lax.rsqrt(d[0] ** 2 + d[1] ** 2 + d[2] ** 2 + 0.01)
            return jnp.stack([jnp.sum(mass * r**3 * component) for component in d])

        return [lax.map(one, columns.T, batch_size=64 if on_cpu() else 8192)]

    return iterate(forces, [p.pos], p.pos.T, p.mass)


@workload
def black_scholes(p: Problem) -> Workload:
    def cnd(d: jax.Array) -> jax.Array:
        k = 1 / (1 + 0.2316419 * abs(d))
        poly = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
        tail = 0.39894228 * jnp.exp(-0.5 * d * d) * poly
        return jnp.where(d > 0, 1 - tail, tail)

    def price(s: jax.Array, k: jax.Array, t: jax.Array) -> Pair:
        spread = 0.3 * jnp.sqrt(t)
        d1 = (jnp.log(s / k) + 0.065 * t) / spread
        n1, n2, paid = cnd(d1), cnd(d1 - spread), k * jnp.exp(-0.02 * t)
        return s * n1 - paid * n2, paid * (1 - n2) - s * (1 - n1)

    def step(
        _call: jax.Array, _put: jax.Array, *inputs: jax.Array
    ) -> Pair:  # on the CPU, blocks keep the temporaries in cache
        return lax.map(lambda block: price(*block), inputs) if on_cpu() else price(*inputs)

    inputs = [array.reshape(-1, 1 << 16) for array in (p.spot, p.strike, p.years)]
    return iterate(step, inputs[:2], *inputs, calls=p.steps)


@workload
def histogram(p: Problem) -> Workload:
    def step(bins: jax.Array, x: jax.Array) -> Arrays:
        return [bins.at[(x * 256).astype(int)].add(1)]

    return iterate(step, [np.zeros(256, np.int32)], p.x, calls=p.steps)


@workload
def launch(p: Problem) -> Workload:
    step, x = jax.jit(lambda a, x, y: a * x + y), jnp.array(p.x)
    scales, zero = [jnp.float32(1 + k) for k in range(4)], jnp.zeros(p.n)
    last: list[jax.Array] = []

    def run() -> None:
        y = zero
        for k in range(p.steps):
            y = step(scales[k % 4], x, y)
        last[:] = [y.block_until_ready()]

    return None, run, lambda: last


def gradient(loss: Callable[..., jax.Array], wrt: list[Array], *inputs: Array) -> Workload:
    both = jax.value_and_grad(loss, argnums=(0, 1))

    def step(_loss: jax.Array, _first: jax.Array, _second: jax.Array, *args: jax.Array) -> Arrays:
        value, grads = both(*args)
        return value, *grads

    return iterate(step, [np.float32(0), *wrt], *wrt, *inputs, outputs=lambda state: state[1:])


@workload
def grad_wave(p: Problem) -> Workload:
    def loss(c: jax.Array, u1: jax.Array) -> jax.Array:
        def step(pair: Pair, _: None) -> tuple[Pair, None]:
            before, now = pair
            here = now[1:-1, 1:-1]
            return (now, jnp.pad(2 * here - before[1:-1, 1:-1] + c[1:-1, 1:-1] * (shifted(now) - 4 * here), 1)), None

        (_, last), _ = lax.scan(step, (jnp.zeros_like(u1), u1), length=p.steps)
        return 0.5 * jnp.sum(last**2)

    return gradient(loss, [p.c, p.u1])


@workload
def grad_springs(p: Problem) -> Workload:
    def loss(rest: jax.Array, x0: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
        def step(state: Pair, _: None) -> tuple[Pair, None]:
            x, v = state
            d = x[b] - x[a]
            f = (1 - rest * lax.rsqrt(jnp.sum(d * d, axis=1) + 0.01))[:, None] * d
            v = 0.98 * v + 0.05 * jnp.zeros_like(x).at[a].add(f).at[b].add(-f)
            return (x + 0.05 * v, v), None

        (x, _), _ = lax.scan(step, (x0, jnp.zeros_like(x0)), length=p.steps)
        return 0.5 * jnp.sum(x**2)

    return gradient(loss, [p.rest, p.x0], p.a, p.b)


@workload
def broadcast(p: Problem) -> Workload:
    def step(_: jax.Array, a: jax.Array, row: jax.Array, col: jax.Array, s: jax.Array) -> Arrays:
        return [jnp.maximum(a * row + col, 0) * s]

    return iterate(step, [p.a], p.a, p.row, p.col, np.float32(1.5), calls=p.steps)


@workload
def matmul(p: Problem) -> Workload:
    return iterate(lambda c, a, b: [c + 0.5 * jnp.matmul(a, b.T, precision="highest")], [p.c], p.a, p.b)


if __name__ == "__main__":
    main("jax", ["cpu", "cuda"], lambda device: jax.config.update("jax_platforms", device))

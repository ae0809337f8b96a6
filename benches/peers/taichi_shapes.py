"""Taichi twins of some kernels in `benches/shapes`, which runs this file with the name of one."""

import json
import os
import sys
from collections.abc import Callable

import numpy as np
import taichi as ti
from taichi.math import vec2

from common import Action, Array, H, S, U, checksum, measure

Shape = tuple[Action, ti.Field]


def field(array: Array, dtype: object = ti.f32) -> ti.Field:
    out = ti.field(dtype, array.shape)
    out.from_numpy(array)
    return out


def clamped_3d() -> Shape:
    n = 128
    u, out, last = field(S(1, n, n, n)), ti.field(ti.f32, (n, n, n)), n - 1

    @ti.kernel
    def run():
        for i, j, k in u:
            around = u[ti.max(i - 1, 0), j, k] + u[ti.min(i + 1, last), j, k]
            around += u[i, ti.max(j - 1, 0), k] + u[i, ti.min(j + 1, last), k]
            around += u[i, j, ti.max(k - 1, 0)] + u[i, j, ti.min(k + 1, last)]
            out[i, j, k] = 0.4 * u[i, j, k] + 0.1 * around

    return run, out


def boltzmann() -> Shape:
    n, omega = 400, 1.2
    moves = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
    shares = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4
    f, out = ti.Vector.field(9, ti.f32, (n, n)), ti.Vector.field(9, ti.f32, (n, n))
    f.from_numpy(np.array(shares, np.float32) * (1 + 0.25 * U(1, n, n, 9)))

    @ti.kernel
    def run():
        for i, j in f:
            here, momentum = ti.Vector.zero(ti.f32, 9), vec2(0)
            for q in ti.static(range(9)):
                here[q] = f[(i - moves[q][0] + n) % n, (j - moves[q][1] + n) % n][q]
                momentum += here[q] * vec2(moves[q])
            density = here.sum()
            u = momentum / density
            for q in ti.static(range(9)):
                along = vec2(moves[q]).dot(u)
                rest = shares[q] * density * (1 + 3 * along + 4.5 * along * along - 1.5 * u.dot(u))
                out[i, j][q] = here[q] + omega * (rest - here[q])

    return run, out


def csr() -> Shape:
    n = 1 << 16
    offsets = np.concatenate([[0], np.cumsum(4 + H(1, n) % 24)]).astype(np.int32)
    starts, columns = field(offsets, ti.i32), field((H(2, offsets[n]) % n).astype(np.int32), ti.i32)
    values, x, y = field(S(3, offsets[n])), field(S(4, n)), ti.field(ti.f32, n)

    @ti.kernel
    def run():
        for i in y:
            total = 0.0
            for k in range(starts[i], starts[i + 1]):
                total += values[k] * x[columns[k]]
            y[i] = total

    return run, y


def potential_f64() -> Shape:
    n = 1 << 19
    r, energy = field(1 + 2 * U(1, n).astype(np.float64), ti.f64), ti.field(ti.f64, n)

    @ti.kernel
    def run():
        for i in r:
            sixth = (1 / (r[i] * r[i])) ** 3
            energy[i] = 4 * sixth * (sixth - 1) + ti.exp(-0.5 * r[i]) / r[i]

    return run, energy


def blur_u8() -> Shape:
    height, width = 720, 1280
    image, out = field(H(1, height, width).astype(np.uint8), ti.u8), ti.field(ti.u8, (height, width))

    @ti.kernel
    def run():
        for i, j in image:
            total = 8
            for di, dj in ti.static(ti.ndrange((-1, 2), (-1, 2))):
                pixel = image[ti.min(ti.max(i + di, 0), height - 1), ti.min(ti.max(j + dj, 0), width - 1)]
                total += (2 - abs(di)) * (2 - abs(dj)) * ti.cast(pixel, ti.i32)
            out[i, j] = ti.cast(total // 16, ti.u8)

    return run, out


SHAPES: dict[str, Callable[[], Shape]] = {
    shape.__name__: shape for shape in (clamped_3d, boltzmann, csr, potential_f64, blur_u8)
}

if __name__ == "__main__" and sys.argv[1] in SHAPES:
    os.environ["TI_SKIP_VERSION_CHECK"] = "ON"  # otherwise `init` looks for a newer release online
    ti.init(arch=ti.cpu)
    launch, result = SHAPES[sys.argv[1]]()
    seconds = min(measure(None, launch, ti.sync)[1] for _ in range(3))
    print(json.dumps(dict(seconds=seconds, checksum=checksum([result.to_numpy()]))))

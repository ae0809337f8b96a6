"""The stencil of `benches/sparse.rs` on Taichi's pointer-and-dense trees. Prints milliseconds for a step, and a sum."""

import os
import sys
import time

import taichi as ti

from common import Action

SIDE, RADIUS, STEPS = 1024, 120, 4


def run(levels: list[int], rounds: int) -> tuple[float, float]:
    """`levels` are the lengths of the pointer nodes, above dense blocks of 8 cells a side."""
    threads = int(os.environ.get("RAYON_NUM_THREADS", os.cpu_count() or 1))
    ti.init(ti.cpu, cpu_max_num_threads=threads, log_level=ti.ERROR)
    a, b = ti.field(ti.f32), ti.field(ti.f32)
    for field in (a, b):
        node = ti.root
        for length in levels:
            node = node.pointer(ti.ijk, length)
        node.dense(ti.ijk, 8).place(field)

    @ti.kernel
    def seed():
        for i, j, k in ti.ndrange((-RADIUS, RADIUS), (-RADIUS, RADIUS), (-RADIUS, RADIUS)):
            if i * i + j * j + k * k < RADIUS * RADIUS:
                a[i + SIDE // 2, j + SIDE // 2, k + SIDE // 2] = (i + 2 * j + 3 * k) & 15

    def smoother(u: ti.Field, out: ti.Field) -> Action:
        @ti.kernel
        def smooth():
            for i, j, k in u:
                around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
                out[i, j, k] = 0.4 * u[i, j, k] + 0.1 * (around + u[i, j, k - 1] + u[i, j, k + 1])

        return smooth

    @ti.kernel
    def squares() -> ti.f64:
        total = ti.f64(0.0)
        for i, j, k in a:
            total += a[i, j, k] * a[i, j, k]
        return total

    there, back = smoother(a, b), smoother(b, a)

    def steps() -> float:
        start = time.perf_counter()
        for _ in range(STEPS // 2):
            there()
            back()
        ti.sync()
        return 1e3 * (time.perf_counter() - start) / STEPS

    seed()
    steps()
    total = squares()
    return min(steps() for _ in range(rounds)), total


if __name__ == "__main__":
    os.environ["TI_SKIP_VERSION_CHECK"] = "ON"  # otherwise `init` looks for a newer release online
    print(*min(run(levels, int(sys.argv[1])) for levels in ([128], [16, 8])))

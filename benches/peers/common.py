"""Sizes, inputs, checksum and timing loop of WORKLOADS.md, shared by the peers and the reference."""

import argparse
import json
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
Problem: TypeAlias = SimpleNamespace
Action: TypeAlias = Callable[[], object]
Outputs: TypeAlias = Callable[[], Iterable[ArrayLike]]
Workload: TypeAlias = tuple[Action | None, Action, Outputs]  # reset, run, outputs

SIZES = {  # workload: (cpu class, gpu class)
    "saxpy": (dict(n=1 << 24, steps=4), dict(n=1 << 26, steps=20)),
    "dot": (dict(n=1 << 24, steps=4), dict(n=1 << 26, steps=20)),
    "jacobi": (dict(n=1024, steps=100), dict(n=8192, steps=20)),
    "mandelbrot": (dict(n=1024), dict(n=8192)),
    "nbody": (dict(n=16384), dict(n=131072)),
    "black_scholes": (dict(n=1 << 22, steps=1), dict(n=1 << 26, steps=10)),
    "raymarch": (dict(n=512), dict(n=4096)),
    "mpm": (dict(n=1 << 16, g=128, steps=10), dict(n=1 << 22, g=1024, steps=10)),
    "histogram": (dict(n=1 << 24, steps=2), dict(n=1 << 26, steps=10)),
    "launch": (dict(n=256, steps=20000), dict(n=256, steps=5000)),
    "grad_wave": (dict(n=256, steps=100), dict(n=2048, steps=100)),
    "grad_springs": (dict(n=1 << 13, steps=32), dict(n=1 << 20, steps=32)),
    "broadcast": (dict(m=2048, n=8192, steps=4), dict(m=4096, n=16384, steps=20)),
    "matmul": (dict(m=1024, n=1280, k=768), dict(m=4096, n=5120, k=6144)),
    "unique": (dict(n=1 << 20), dict(n=1 << 26)),
    "unique_rows": (dict(n=1 << 17), dict(n=1 << 23)),
}
CHUNK = 1 << 16
f32 = np.float32


def mix(index: Array, stream: int) -> Array:
    x = index.astype(np.uint32) + np.uint32(stream * 0x9E3779B9 & 0xFFFFFFFF)
    x ^= x >> 16
    x *= np.uint32(0x85EBCA6B)
    x ^= x >> 13
    x *= np.uint32(0xC2B2AE35)
    x ^= x >> 16
    return x


def H(stream: int, *shape: int) -> Array:
    out = np.empty(int(np.prod(shape)), np.uint32)
    for lo in range(0, out.size, CHUNK):
        out[lo : lo + CHUNK] = mix(np.arange(lo, min(lo + CHUNK, out.size), dtype=np.uint32), stream)
    return out.reshape(shape)


def U(stream: int, *shape: int) -> Array:
    return (H(stream, *shape) >> 8).astype(f32) * f32(2.0**-24)


def S(stream: int, *shape: int) -> Array:
    return np.asarray(2 * U(stream, *shape) - 1)


def checksum(outputs: Iterable[ArrayLike]) -> list[float]:
    """Four weighted sums per output array."""
    sums: list[float] = []
    for output in outputs:
        flat, total = np.asarray(output).ravel(), np.zeros(4)
        for lo in range(0, flat.size, CHUNK):
            part = flat[lo : lo + CHUNK].astype(np.float64)
            octets = mix(np.arange(lo, lo + part.size), 0xFF).astype("<u4").view(np.uint8).reshape(-1, 4)
            total += [((octets[:, k] - 127.5) * part).sum() / 128 for k in range(4)]
        sums += total.tolist()
    return sums


def arrays(name: str, n: int, m: int = 0, k: int = 0, g: int = 0, steps: int = 0) -> dict[str, Array]:
    if name in ("saxpy", "dot"):
        return dict(x=S(1, n), y=S(2, n))
    if name == "jacobi":
        return dict(a=S(1, n, n))
    if name == "nbody":
        return dict(pos=S(1, n, 3), mass=0.5 + U(2, n))
    if name == "black_scholes":
        return dict(spot=50 + 100 * U(1, n), strike=50 + 100 * U(2, n), years=0.25 + 2 * U(3, n))
    if name == "mpm":
        x = 3 + (g - 6) * U(1, n, 2)
        swirl = np.stack([1 - 2 * x[:, 1] / g, 2 * x[:, 0] / g - 1], axis=1)
        return dict(x=x, v=swirl + 0.5 * S(2, n, 2))
    if name == "histogram":
        return dict(x=U(1, n) * U(2, n))
    if name == "launch":
        return dict(x=(H(1, n) >> 24).astype(f32))
    if name == "grad_wave":
        return dict(u1=S(1, n, n), c=0.125 + 0.25 * U(2, n, n))
    if name == "grad_springs":
        a = np.arange(4 * n, dtype=np.int32) // 4
        b = (a + 1 + (H(2, 4 * n) % 64).astype(np.int32)) % n
        return dict(x0=S(1, n, 3), a=a, b=b, rest=1 + 0.5 * U(3, 4 * n))
    if name == "broadcast":
        return dict(a=S(1, m, n), row=S(2, n), col=S(3, m, 1))
    if name == "matmul":
        return dict(a=S(1, m, k), b=S(2, n, k), c=S(3, m, n))
    if name == "unique":
        return dict(x=mix(H(1, n) % (n // 16), 2).view(np.int32))
    if name == "unique_rows":
        key = H(1, n, 1) % (n // 16)
        return dict(x=mix(4 * key + np.arange(4), 2).view(np.int32) >> np.array([28, 26, 24, 0], np.int32))
    return {}


def problem(name: str, size_class: str) -> Problem:
    """The sizes and input arrays of one workload, as attributes."""
    sizes = SIZES[name][size_class == "gpu"]
    return SimpleNamespace(**sizes, **arrays(name, **sizes))


WORKLOADS: dict[str, Callable[[Problem], Any]] = {}


def workload(build: Callable[[Problem], T]) -> Callable[[Problem], T]:
    """Register `build(problem) -> (reset, run, outputs)`. Only `run` is timed; `reset` may be None."""
    WORKLOADS[build.__name__] = build
    return build


def repeat(steps: int, step: Callable[..., object], *args: object) -> Action:
    def run() -> None:
        for _ in range(steps):
            step(*args)

    return run


def keep(compute: Callable[[], Iterable[T]], download: Callable[[T], ArrayLike] = np.asarray) -> Workload:
    """A workload whose outputs are whatever `compute` returns."""
    last: dict[str, Iterable[T]] = {}
    return last.clear, lambda: last.update(outputs=compute()), lambda: map(download, last["outputs"])


def faster(*runs: Action, sync: Action = lambda: None) -> Action:
    """Whichever of several equivalent runs is the quickest on this machine."""
    return min(runs, key=lambda run: measure(None, run, sync)[1])


def measure(reset: Action | None, run: Action, sync: Action) -> tuple[float, float]:
    """Seconds of the warm-up run, and of the best of 3 to 20 further runs."""
    times: list[float] = []
    while len(times) < 4 or (len(times) < 21 and sum(times[1:]) < 1.0):
        if reset:
            reset()
        sync()
        start = time.perf_counter()
        run()
        sync()
        times.append(time.perf_counter() - start)
    return times[0], min(times[1:])


def main(
    impl: str, devices: list[str], start: Callable[[str], object] = lambda device: None, sync: Action = lambda: None
) -> NoReturn:
    """Command line of a peer. `start(device)` is called before each workload."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", choices=devices, default=devices[0])
    parser.add_argument("--only", default=",".join(SIZES), help="comma-separated workloads")
    parser.add_argument("--size", choices=["cpu", "gpu"], help="size class (default: that of the device)")
    args = parser.parse_args()
    names = args.only.split(",")
    if unknown := set(names) - set(SIZES):
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")
    size_class = args.size or ("gpu" if args.device == "cuda" else "cpu")
    failed = False
    for name in filter(WORKLOADS.get, names):
        line: dict[str, object] = dict(workload=name, impl=impl, device=args.device)
        try:
            start(args.device)
            reset, run, outputs = WORKLOADS[name](problem(name, size_class))
            first, best = measure(reset, run, sync)
            line.update(seconds=best, first_seconds=first, checksum=checksum(outputs()))
        except Exception as error:
            traceback.print_exc()
            line["error"], failed = repr(error)[:300], True
        reset = run = outputs = None  # free this workload's buffers before the next one
        print(json.dumps(line), flush=True)
    sys.exit(failed)

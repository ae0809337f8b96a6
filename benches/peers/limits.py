"""Each workload's work at the CPU's sizes, and the share of a machine's limits that a time reaches."""

import json
import shlex
import subprocess

# The limit that is nearest, and the bytes read and written or the operations. WORKLOADS.md explains the counts.
WORK: dict[str, tuple[str, float]] = {
    "saxpy": ("memory", 4 * 12 * 2**24),
    "dot": ("memory", 4 * 8 * 2**24),
    "jacobi": ("cache", 100 * 8 * 1022**2),
    "mandelbrot": ("FMA", 8 * 37.9e6),
    "nbody": ("FMA", 19 * 2**28),
    "black_scholes": ("memory", 20 * 2**22),
    "raymarch": ("FMA", 65 * 7.58e6),
    "mpm": ("cache", 10 * 104 * 2**16),
    "histogram": ("memory", 2 * 4 * 2**24),
    "grad_wave": ("cache", 100 * (16 + 32) * 254**2),
    "grad_springs": ("cache", 32 * (4 * (12 + 20) + 2 * 108) * 2**13),
    "broadcast": ("memory", 4 * 8 * 2**24),
    "matmul": ("FMA", 2 * 1024 * 1280 * 768),
    "unique": ("cache", 8 * 2**20),
    "unique_rows": ("cache", 20 * 2**17),
}


def measure(command: str) -> dict[str, float]:
    """Each limit's bytes or operations a second, from the program in `benches/limits.rs`."""
    output = subprocess.run(shlex.split(command), check=True, stdout=subprocess.PIPE, text=True).stdout
    return {line["limit"]: line["rate"] for line in map(json.loads, output.splitlines())}


def table(limits: dict[str, float], seconds: dict[str, float]) -> str:
    rows = ["| workload | nearest limit | its rate | ours | share |", "| --- | --- | ---: | ---: | ---: |"]
    for name in filter(WORK.get, seconds):
        limit, amount = WORK[name]
        best, ours, unit = limits[limit], amount / seconds[name], "GFLOP/s" if limit == "FMA" else "GB/s"
        rows.append(f"| {name} | {limit} | {best / 1e9:.0f} {unit} | {ours / 1e9:.1f} | {ours / best:.0%} |")
    return "\n".join(rows)

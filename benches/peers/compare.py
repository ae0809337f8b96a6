"""Times the peers, and optionally our own bench program, checks their checksums and prints a table.

Ratios are the peer's time over ours, so above 1 means that we are faster. The exit status is 1 when
a ratio is short of its minimum, or when any implementation's result is missing or wrong.
"""

import argparse
import json
import math
import re
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any, TypeAlias

import limits

Result: TypeAlias = dict[str, Any]  # a bench program's JSON line, and the "fault" found in it
Results: TypeAlias = dict[str, dict[str, Result]]
Implementations: TypeAlias = dict[str, tuple[list[str], list[str]]]
Ratios: TypeAlias = dict[str, dict[str, float]]

HERE = Path(__file__).resolve().parent
EXPECTED = json.loads((HERE / "expected.json").read_text())
PEERS = {"cpu": ["taichi", "warp", "numba", "jax", "numpy"], "cuda": ["taichi", "warp", "jax", "torch"]}
# What each mean leaves out. `launch` mostly times the Python interpreter, and one huge ratio can carry a mean.
MEANS = {"geometric mean": [], "geometric mean without launch": ["launch"]}


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=PEERS, default="cpu")
    parser.add_argument("--only", help="comma-separated workloads (default: all)")
    parser.add_argument("--peers", help="comma-separated peers, or 'none' (default: all for the device)")
    parser.add_argument("--ours", metavar="COMMAND", help="our bench program; --device and --only are appended")
    parser.add_argument("--limits", metavar="COMMAND", help="our benchmark of the CPU's limits, for a second table")
    parser.add_argument("--min-geomean", type=float, metavar="X", help="least value of both means of best peer / ours")
    parser.add_argument("--min-each", type=float, metavar="X", help="least best peer / ours on any one workload")
    parser.add_argument("--json", metavar="FILE", help="also write the results here")
    parser.add_argument("--rounds", type=int, default=1, help="repeat everything, keeping the best times")
    parser.add_argument("--batch", action="store_true", help="one process per implementation, not per workload")
    parser.add_argument("--timeout", type=float, default=600, help="seconds allowed to each process")
    args = parser.parse_args()
    args.expected = EXPECTED["gpu" if args.device == "cuda" else "cpu"]
    for option, known in ("only", args.expected), ("peers", PEERS[args.device]):
        text = getattr(args, option)
        names = text.split(",") if text else list(known)
        if (option, text) == ("peers", "none"):
            names = []
        if unknown := set(names) - set(known):
            parser.error(f"--{option}: unknown {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
        setattr(args, option, list(dict.fromkeys(names)))
    if not args.ours and (args.min_geomean is not None or args.min_each is not None):
        parser.error("--min-geomean and --min-each need --ours")
    if args.limits and not (args.ours and args.device == "cpu"):
        parser.error("--limits needs --ours and the CPU")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def implementations(args: argparse.Namespace) -> Implementations:
    """{name: (command, the workloads it must report)}"""
    found = {"ours": (shlex.split(args.ours), args.only)} if args.ours else {}
    for peer in args.peers:
        path = HERE / f"{peer}_peer.py"
        found[peer] = [sys.executable, str(path)], re.findall(r"@workload\ndef (\w+)", path.read_text())
    return found


def execute(command: list[str], timeout: float) -> tuple[dict[str, Result], str]:
    """The JSON lines that a command prints, by workload, and the end of its standard error."""
    try:
        done = subprocess.run(command, capture_output=True, timeout=timeout)
        out, err = done.stdout, done.stderr + f"\n(exit status {done.returncode})".encode()
    except subprocess.TimeoutExpired as error:
        out, err = error.stdout or b"", b"timed out"
    except OSError as error:
        out, err = b"", str(error).encode()
    lines = {}
    for text in out.decode(errors="replace").splitlines():
        try:
            line = json.loads(text)
            lines[line["workload"]] = line
        except (ValueError, KeyError, TypeError):
            pass  # banners and logs
    return lines, " ".join(err.decode(errors="replace").split())[-400:]


def fault(line: Result, expected: dict[str, list[float]], device: str) -> str | None:
    """Why a result cannot be accepted, or None."""
    if "error" in line:
        return f"failed: {line['error']}"
    seconds: Any = line.get("seconds")
    sums = line.get("checksum")
    if line.get("device") != device:
        return f"wrong: ran on {line.get('device')}"
    if type(seconds) not in (int, float) or not 0 < seconds < math.inf:
        return f"wrong: seconds is {seconds!r}"
    if not isinstance(sums, list) or len(sums) != len(expected["checksum"]):
        return f"wrong: the checksum must be a list of {len(expected['checksum'])} numbers"
    for k, (got, want, tolerance) in enumerate(zip(sums, expected["checksum"], expected["tolerance"], strict=True)):
        if type(got) not in (int, float) or not abs(got - want) <= tolerance:
            return f"wrong: checksum[{k}] is {got!r}, not {want!r} +- {tolerance}"
    return None


def collect(args: argparse.Namespace, impls: Implementations) -> Results:
    """{workload: {implementation: result}}. A fault in any round stands."""
    results: Results = {name: {} for name in args.only}
    for group in ([args.only] if args.batch else [[name] for name in args.only]) * args.rounds:
        for impl, (command, offered) in impls.items():
            if not (names := [name for name in group if name in offered]):
                continue
            lines, err = execute(command + ["--device", args.device, "--only", ",".join(names)], args.timeout)
            for name in names:
                new, old = lines.get(name, {}), results[name].get(impl)
                new["fault"] = fault(new, args.expected[name], args.device) if new else f"missing: {err}"
                print(f"{name} {impl}: {new['fault'] or milliseconds(new) + ' ms'}", file=sys.stderr, flush=True)
                if not old or new["fault"] or (not old["fault"] and new["seconds"] < old["seconds"]):
                    results[name][impl] = new
    return results


def milliseconds(result: Result | None) -> str:
    if not result:
        return "-"
    if result["fault"]:
        return str(result["fault"]).split(":")[0].upper()
    ms = result["seconds"] * 1e3
    return f"{ms:.0f}" if ms >= 100 else f"{ms:#.3g}"


def mean(column: dict[str, float], label: str) -> float | None:
    kept = [ratio for name, ratio in column.items() if name not in MEANS[label]]
    return geometric_mean(kept) if kept else None


def table(results: Results, impls: Implementations) -> tuple[str, Ratios]:
    """The Markdown table, and its ratios as {column: {workload: ratio}}."""
    titles = ["best peer / ours", "taichi / ours"] if "ours" in impls else ["taichi / best peer"]
    ratios: Ratios = {title: {} for title in titles}
    rows = [["workload", *(f"{impl} ms" for impl in impls), "best peer", *ratios]]
    rows.append(["---"] + ["---:"] * (len(rows[0]) - 1))
    for name, row in results.items():
        times = {impl: result["seconds"] for impl, result in row.items() if not result["fault"]}
        best = min((impl for impl in times if impl != "ours"), key=times.__getitem__, default=None)
        if best:
            times["best peer"] = times[best]
        for title, column in ratios.items():
            top, bottom = title.split(" / ")
            if top in times and bottom in times:
                column[name] = times[top] / times[bottom]
        cells = [f"{column[name]:.2f}" if name in column else "-" for column in ratios.values()]
        rows.append([name, *(milliseconds(row.get(impl)) for impl in impls), best or "-", *cells])
    for label in MEANS:
        cells = [f"{value:.2f}" if (value := mean(column, label)) else "-" for column in ratios.values()]
        rows.append([f"**{label}**", *[""] * (len(impls) + 1), *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows), ratios


def shortfalls(args: argparse.Namespace, results: Results, ratios: Ratios) -> list[str]:
    found = [f"{name} {impl} {r['fault']}" for name, row in results.items() for impl, r in row.items() if r["fault"]]
    if args.min_geomean is None and args.min_each is None:
        return found
    column = ratios["best peer / ours"]
    if not column:
        return found + ["no workload has both our time and a peer's"]
    if args.min_each is not None:
        found += [f"{name} ratio {r:.3f} is below {args.min_each}" for name, r in column.items() if r < args.min_each]
    for label in MEANS:
        if args.min_geomean is not None and (value := mean(column, label)) and value < args.min_geomean:
            found.append(f"{label} {value:.3f} is below {args.min_geomean}")
    return found


def main() -> bool:
    args = parse_args()
    impls = implementations(args)
    results = collect(args, impls)
    text, ratios = table(results, impls)
    problems = shortfalls(args, results, ratios)
    print(text)
    if args.limits:
        ours = {name: row["ours"]["seconds"] for name, row in results.items() if not row["ours"]["fault"]}
        print("\n" + limits.table(limits.measure(args.limits), ours))
    for problem in problems:
        print(f"FAIL: {problem}", file=sys.stderr)
    if args.json:
        report = dict(device=args.device, results=results, ratios=ratios, problems=problems)
        Path(args.json).write_text(json.dumps(report, indent=1) + "\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())

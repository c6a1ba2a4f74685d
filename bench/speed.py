"""Runs pnlab and the SciPy peers in turn on the same files, and prints their ratios.

    python bench/speed.py [fit] [unlisted] [sample] [cholesky] [scale] [--only REGEX] [--repeats R]

It needs numpy, scipy, sympy and arviz. Each run is a new process, and the cache is off.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import peers
import scipy.linalg as la

ROOT = Path(__file__).resolve().parent.parent
LISTED = list(peers.WORKLOADS)
SAMPLED = ["line-1e3", "square-1e4", "square-1e5", "slope-1e5", "plate-1e5"]
BUMP = "sin(pi*x)*sin(pi*y)"
# Operators, degrees and domains other than the peers' own: equation, level, observations.
UNLISTED = {
    "transport-1e5": (("(1+x/2)*u_x + u + tanh(2*u)", "sin(pi*x)", 1, "dirichlet", 2, 0.2), 6, 10**5),
    "beam-1e4": (("u_xxxx + 100*u^3", "sin(pi*x)^2", 1, "clamped", 5, 20.0), 5, 10**4),
    "exp-5e4": (("-(1+x*y)*lap(u) + exp(u)", BUMP, 2, "dirichlet", 4, 1.0), 4, 5 * 10**4),
    "diffusion-1e5": (("-(1+u^2)*lap(u) - 2*u*(u_x^2+u_y^2)", BUMP, 2, "dirichlet", 3, 2.0), 4, 10**5),
    "quintic-3e4": (("-0.1*lap(u) + u^3", BUMP, 2, "dirichlet", 5, 0.5), 5, 3 * 10**4),
    "line9-1e5": (peers.LINE, 9, 10**5),
    "linear-1e4": (("-lap(u) + (1+x)*u", BUMP, 2, "dirichlet", 3, 0.3), 4, 10**4),
    "square-2e3": (peers.SQUARE, 3, 2000),
    "disc-1e5": (("-0.1*lap(u) + u^3", "4*(x*(1-x)+y*(1-y)-0.25)*cos(2*x+y)", 2, "dirichlet", 3, 0.5), 4, 10**5),
    "hamilton-2e4": (("-0.3*lap(u) + u_x^2 + u_y^2", BUMP, 2, "dirichlet", 3, 0.3), 4, 2 * 10**4),
}
# Equation, level, observations; and the command's further flags.
PLOT = ("--plot", "plot.png")
SCALE = {
    "square-1e7": ((peers.SQUARE, 6, 10**7), ()),
    **{f"square-level{level}": ((peers.SQUARE, level, 10**6), PLOT) for level in (6, 7, 8)},
    "square-draws": ((peers.SQUARE, 7, 10**6), ("--draws", "4000")),
    "cube-level5": ((peers.CUBE, 5, 10**5), PLOT),
    **{f"line-level{level}": ((peers.LINE, level, 10**3), PLOT) for level in (10, 11)},
}
peers.WORKLOADS |= UNLISTED | {name: workload for name, (workload, _) in SCALE.items()}


class Bench:
    """The built command and a folder of workloads."""

    def __init__(self, folder: Path, repeats: int, only: str):
        self.folder, self.repeats, self.only, self.program = folder, repeats, only, folder / "pnlab"
        subprocess.run(["go", "build", "-o", self.program, "./cmd/pnlab"], cwd=ROOT, check=True)

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if re.search(self.only, name)]

    def files(self, name: str) -> Path:
        work = self.folder / name
        if not (work / "points.csv").exists():
            # A child's peak memory starts from its parent's, so the large arrays are made elsewhere.
            subprocess.run([sys.executable, __file__, "--make", name, "--folder", self.folder], check=True)
        return work

    def pnlab(self, name: str, *flags: str, problem: str = "problem.toml") -> dict:
        command = [self.program, "fit", problem, "data.csv", "--at", "points.csv", "--json", "--no-cache", *flags]
        return measure(command, self.files(name))

    def peer(self, kind: str, name: str) -> dict:
        return measure([sys.executable, ROOT / "bench" / "peers.py", kind, "."], self.files(name))

    def faster_peer(self, name: str) -> str:
        """Returns the faster of the dense and the sparse fit. The sparse one does not take curved domains."""
        kinds = ["scipy-fit"] + ["scipy-sparse-fit"] * (not name.startswith("disc"))
        return min(kinds, key=lambda kind: min(self.peer(kind, name)["fit_seconds"] for _ in range(2)))

    def in_turn(self, *runs: Callable[[], dict]) -> list[dict]:
        """Returns the median of each number over alternating runs."""
        return [medians(results) for results in zip(*[[run() for run in runs] for _ in range(self.repeats)], strict=True)]


def make(name: str, work: Path) -> None:
    peers.make(name, work)
    if name.startswith("disc"):
        problem = work / "problem.toml"
        problem.write_text(problem.read_text().replace("[boundary]", 'inside = "4*(x*(1-x)+y*(1-y)-0.25)"\n[boundary]'))
        for file in (work / "data.csv", work / "points.csv"):
            head, rows = file.read_text().split("\n", 1)[0], np.loadtxt(file, delimiter=",", skiprows=1)
            np.savetxt(file, rows[np.hypot(*(rows[:, :2] - 0.5).T) < 0.499], "%.8g", ",", header=head, comments="")
    stated = (work / "problem.toml").read_text()
    (work / "chosen.toml").write_text(re.sub(r"sigma = .*\n", "", stated[: stated.index("[space]")]))


def measure(command: list, folder: Path) -> dict:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=folder) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"{command} failed")
    return json.loads(output) | {"seconds": seconds, "megabytes": usage.ru_maxrss / 1000}


def medians(runs: tuple[dict, ...]) -> dict:
    return {k: statistics.median(run[k] for run in runs) if isinstance(v, float) else v for k, v in runs[0].items()}


def table(*columns: str) -> None:
    print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|", flush=True)


def row(*cells: object) -> None:
    print("| " + " | ".join(f"{c:,.{0 if c >= 100 else 1 if c >= 3 else 2}f}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def fits(bench: Bench, names: Iterable[str]) -> None:
    table("Workload", "n", "SciPy", "Reads and fits, ms", "Prior given, ms", "Ratio", "All chosen, ms", "Ratio", "Fit alone, ms", "Ratio")
    ratios = {}
    for name in bench.chosen(names):
        kind = bench.faster_peer(name)
        ours, chosen, theirs = bench.in_turn(
            partial(bench.pnlab, name), partial(bench.pnlab, name, problem="chosen.toml"), partial(bench.peer, kind, name)
        )
        sd = np.array(theirs["laplace_sd"])
        for key, limit in (("map", 0.01), ("laplace_sd", 0.002)):
            if not np.all(np.abs(np.array(ours[key]) - theirs[key]) <= limit * sd):
                raise ArithmeticError(f"{name}: {key} differs from the peer's")
        if not abs(ours["log_evidence"] - theirs["log_evidence"]) <= 0.01:
            raise ArithmeticError(f"{name}: log_evidence differs from the peer's")
        whole = theirs["read_seconds"] + theirs["fit_seconds"]
        pairs = [(ours["seconds"], whole), (chosen["seconds"], whole), (ours["fit_seconds"], theirs["fit_seconds"])]
        ratios[name] = [b / a for a, b in pairs]
        cells = [cell for a, b in pairs for cell in (1000 * a, b / a)]
        row(name, ours["dimension"], "sparse" if "sparse" in kind else "dense", 1000 * whole, *cells)
    large = [r for name, r in ratios.items() if peers.WORKLOADS[name][2] >= 10**5]
    for label, group in (("All", list(ratios.values())), ("N ≥ 10⁵", large)):
        if group:
            means = [cell for r in zip(*group, strict=True) for cell in ("", statistics.geometric_mean(r))]
            row(f"{label}, geometric mean", "", "", "", *means)


def samples(bench: Bench) -> None:
    import arviz

    def ours(name: str) -> dict:
        path = bench.folder / "draws.csv"
        run = bench.pnlab(name, "--draws", "4000", "--seed", str(time.time_ns() % 1000), "--draws-out", str(path))
        u = np.loadtxt(path, delimiter=",", skiprows=1)[:, 2:].reshape(4, 1000, -1)
        ess = min(float(arviz.ess(v[..., i])) for v in (u, np.abs(u - u.mean((0, 1)))) for i in range(u.shape[2]))
        return {"ess": ess, "ess_per_second": ess / run["sample_seconds"]}

    table("Workload", "pnlab, ESS/s", "SciPy, ESS/s", "Ratio")
    for name in bench.chosen(SAMPLED):
        a, b = (r["ess_per_second"] for r in bench.in_turn(partial(ours, name), partial(bench.peer, "scipy-mcmc", name)))
        row(name, a, b, a / b)


def cholesky(bench: Bench) -> None:
    def ours(n: int) -> dict:
        command = ["go", "test", "./pnlib/internal/num/dense", "-run", "^$", "-bench", f"^BenchmarkCholesky$/^n={n}$", "-benchtime", "5x"]
        words = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout.split()
        return {"rate": float(words[words.index("GFLOP/s") - 1])}

    def theirs(n: int) -> dict:
        seconds = []
        for _ in range(5):
            a = np.asfortranarray(np.eye(n) + 1 / n)
            start = time.perf_counter()
            la.cholesky(a, lower=True, overwrite_a=True, check_finite=False)
            seconds.append(time.perf_counter() - start)
        return {"rate": n**3 / 3e9 / min(seconds)}

    table("n", "pnlab, GFLOP/s", "OpenBLAS, GFLOP/s", "Share, %")
    for n in (1089, 4225):
        a, b = (r["rate"] for r in bench.in_turn(partial(ours, n), partial(theirs, n)))
        row(n, a, b, 100 * a / b)


def scale(bench: Bench) -> None:
    table("Workload", "n", "With", "Whole command, s", "Peak memory, MB")
    for name in bench.chosen(SCALE):
        flags = SCALE[name][1]
        run = bench.pnlab(name, *flags)  # once, as some are long
        row(name, run["dimension"], " ".join(flags).removesuffix(" plot.png"), run["seconds"], run["megabytes"])


def main() -> None:
    parts: dict[str, Callable[[Bench], None]] = {
        "fit": lambda b: fits(b, LISTED),
        "unlisted": lambda b: fits(b, UNLISTED),
        "sample": samples,
        "cholesky": cholesky,
        "scale": scale,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="default: all")
    parser.add_argument("--only", default="", help="a regular expression for the workloads to run")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keeps the workloads' files between runs")
    parser.add_argument("--make", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.make:
        return make(args.make, args.folder / args.make)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench((args.folder or Path(scratch)).resolve(), args.repeats, args.only)
        # A child's peak memory starts from its parent's, which the other parts raise.
        for part in sorted(args.parts or parts, key=lambda name: name != "scale"):
            parts[part](bench)


if __name__ == "__main__":
    main()

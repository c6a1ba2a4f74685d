"""Darcy inversions with 4,489 coefficients and 300 sensors, by pnlab and by SciPy: darcy.py PNLAB [DIR [CASE...]]

The peer is an adjoint Gauss-Newton-CG on biquadratic elements with a line search, preconditioned by the prior, with the
same spline prior. Its sd is the prior's less the Hessian's low-rank part. It is timed at the quickest mesh and stopping
rule that are accurate enough, which are found with the answer in hand. Its time leaves out Python's start, imports and
files, and pnlab's is that of the whole command. Both are held against a far finer mesh, whose result DIR keeps.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from model import Array, Axis

LEVEL, SOURCE, FINEST = 6, 10, 96
MAP_ERROR, SD_ERROR = 0.05, 0.02  # root mean squares over the map, in units of the posterior's sd
READING_ERROR = 0.1  # that of the predicted readings, in units of their noise, which is pnlab's own standard
TICKS = np.linspace(0, 1, 65)


@dataclass(frozen=True)
class Case:
    """A prior, from which the truth is drawn, and its sensors."""

    smoothness: float = 1.5
    amplitude: float = 0.2
    sigma: float = 0.01
    sensors: int = 300
    seed: int = 1

    def problem(self) -> str:
        return f"""equations = ["-div(exp(m)*grad(u)) = {SOURCE}"]
sigma = {self.sigma}
[coefficients]
m = {{degree = 3, level = {LEVEL}, smoothness = {self.smoothness}, amplitude = {self.amplitude}}}
[domain]
box = [[0, 1], [0, 1]]
[boundary]
all = "dirichlet"
"""


CASES = {
    "mild": Case(),
    "strong": Case(amplitude=0.35),
    "other": Case(seed=2),
    "smooth": Case(smoothness=2, amplitude=0.25, seed=3),
    "rough": Case(smoothness=1.1, amplitude=0.15, seed=4),
    "precise": Case(sigma=0.002, seed=5),
    "few": Case(sensors=60, seed=6),
}


def quadratics(cells: int, t: Array, order: int) -> sp.csr_array:
    """The continuous piecewise quadratics that vanish at 0 and 1, or their slopes, at each t."""
    cell = np.minimum((t * cells).astype(int), cells - 1)
    s = t * cells - cell
    values = [(1 - s) * (1 - 2 * s), 4 * s * (1 - s), s * (2 * s - 1)]
    if order:
        values = [cells * (4 * s - 3), cells * (4 - 8 * s), cells * (4 * s - 1)]
    places = np.repeat(np.arange(len(t)), 3), (2 * cell[:, None] + np.arange(3)).ravel()
    return sp.csr_array((np.column_stack(values).ravel(), places), shape=(len(t), 2 * cells + 1))[:, 1:-1]


class Darcy:
    """The forward map, from the prior's standard normal coordinates. Every operator is a tensor product."""

    def __init__(self, case: Case, cells: int, sensors: Array):
        self.axis = Axis(3, LEVEL, "free", "free")
        self.scale = case.amplitude * 2.0 ** (-case.smoothness * np.maximum.outer(self.axis.levels, self.axis.levels))
        nodes, weights = np.polynomial.legendre.leggauss(3)
        t, w = ((np.arange(cells)[:, None] + (nodes + 1) / 2) / cells).ravel(), np.tile(weights / 2, cells) / cells
        self.basis, self.weights = self.axis(t, 0), np.outer(w, w)
        value, slope = quadratics(cells, t, 0), quadratics(cells, t, 1)
        self.value, self.slope, self.n = value.toarray(), slope.toarray(), value.shape[1]
        self.load = SOURCE * np.outer(w @ value, w @ value).ravel()
        self.at = [quadratics(cells, x, 0).toarray() for x in sensors.T]
        self.read = sp.csr_array(np.einsum("ki,kj->kij", *self.at).reshape(len(sensors), -1))
        # The stiffness has an entry for each two pairs of overlapping functions, one pair on each axis.
        i, j = (abs(value).T @ abs(value)).nonzero()
        self.masses, self.stiffnesses = sp.csr_array((value[:, i] * value[:, j]).T), sp.csr_array((slope[:, i] * slope[:, j]).T)
        rows, columns = np.add.outer(i * self.n, i).ravel(), np.add.outer(j * self.n, j).ravel()
        self.matrix = sp.csc_array((np.arange(1.0, len(rows) + 1), (rows, columns)))
        self.order = self.matrix.data.astype(int) - 1

    def gradient(self, u: Array) -> tuple[Array, Array]:
        u = u.reshape(*u.shape[:-1], self.n, self.n)
        return self.slope @ u @ self.value.T, self.value @ u @ self.slope.T

    def solve(self, xi: Array) -> Array:
        """Return the readings, and keep what their derivatives need."""
        k = self.weights * np.exp(self.basis @ (self.scale * xi) @ self.basis.T)
        entries = self.stiffnesses @ (self.masses @ k.T).T + self.masses @ (self.stiffnesses @ k.T).T
        self.matrix.data = entries.ravel()[self.order]
        self.lu = sla.splu(self.matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        u = self.lu.solve(self.load)
        self.flux = [k * g for g in self.gradient(u)]
        return self.read @ u

    def tangent(self, xi: Array) -> Array:
        m = self.basis @ (self.scale * xi) @ self.basis.T
        right = self.slope.T @ (m * self.flux[0]) @ self.value + self.value.T @ (m * self.flux[1]) @ self.slope
        return -(self.read @ self.lu.solve(right.ravel()))

    def adjoint(self, loads: Array) -> Array:
        px, py = self.gradient(np.ascontiguousarray(self.lu.solve(loads).T))
        return -self.scale * (self.basis.T @ (px * self.flux[0] + py * self.flux[1]) @ self.basis)


def conjugate_gradients(apply: Callable[[Array], Array], right: Array, tolerance: float) -> Array:
    x, residual, direction = np.zeros_like(right), right.copy(), right.copy()
    squares = start = np.vdot(right, right)
    while squares > tolerance**2 * start:
        image = apply(direction)
        step = squares / np.vdot(direction, image)
        x += step * direction
        residual -= step * image
        before, squares = squares, np.vdot(residual, residual)
        direction = residual + squares / before * direction
    return x


def invert(case: Case, cells: int, sensors: Array, y: Array, decrement: float) -> tuple[Array, Array, Array]:
    """Return the MAP of m and its sd on the grid, and the MAP's coordinates. The search ends when a step promises less than the decrement."""
    model, sigma = Darcy(case, cells, sensors), case.sigma
    xi = np.zeros_like(model.scale)
    misfit, first = (model.solve(xi) - y) / sigma, 0.0
    while True:
        gradient = xi + model.adjoint(model.read.T @ misfit / sigma)
        first = first or la.norm(gradient)
        forcing = min(0.5, np.sqrt(la.norm(gradient) / first))  # Eisenstat and Walker
        step = conjugate_gradients(lambda d: d + model.adjoint(model.read.T @ model.tangent(d) / sigma**2), -gradient, forcing)
        cost, promise = (misfit @ misfit + np.vdot(xi, xi)) / 2, -np.vdot(gradient, step) / 2
        for length in 0.5 ** np.arange(20):
            moved = xi + length * step
            misfit = (model.solve(moved) - y) / sigma
            if (misfit @ misfit + np.vdot(moved, moved)) / 2 < cost - 1e-4 * length * promise:
                break
        xi = moved
        if promise < decrement:
            break
    # One adjoint solve a sensor gives the Hessian's low-rank part exactly. A randomised range finder needs four a direction.
    blocks = [model.adjoint(model.read[i : i + 20].T.toarray() / sigma) for i in range(0, len(y), 20)]
    jacobian = np.concatenate(blocks).reshape(len(y), -1)
    values, vectors = la.eigh(jacobian @ jacobian.T)
    kept = values > 0.01
    directions = ((vectors[:, kept] / np.sqrt(1 + values[kept])).T @ jacobian).reshape(-1, *xi.shape)
    basis = model.axis(TICKS, 0)
    variance = basis**2 @ model.scale**2 @ (basis**2).T - np.square(basis @ (model.scale * directions) @ basis.T).sum(axis=0)
    return (basis @ (model.scale * xi) @ basis.T).ravel(), np.sqrt(variance).ravel(), xi


def timed[T](run: Callable[[], T], runs: int = 5) -> tuple[float, T]:
    """The least time of some runs, and the result."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def prepare(case: Case, folder: Path) -> tuple[Array, Array, Array, Array]:
    """Write the files. Return the sensors, their readings, and the MAP and sd on the finest mesh."""
    random = np.random.default_rng(case.seed)
    sensors = random.uniform(0.02, 0.98, (case.sensors, 2))
    truth = Darcy(case, FINEST, sensors)
    y = truth.solve(random.standard_normal(truth.scale.shape)) + case.sigma * random.standard_normal(case.sensors)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "problem.toml").write_text(case.problem())
    np.savetxt(folder / "data.csv", np.c_[sensors, y], delimiter=",", header="x,y,value", comments="")
    (folder / "points.csv").write_text("x,y,observed\n" + "".join(f"{a},{b},m\n" for a in TICKS for b in TICKS))
    if not (kept := folder / "reference.npy").exists():
        np.save(kept, invert(case, FINEST, sensors, y, 1e-4)[:2])
    centre, sd = np.load(kept)
    return sensors, y, centre, sd


def compare(pnlab: str, name: str, folder: Path) -> bool:
    case = CASES[name]
    sensors, y, centre, sd = prepare(case, folder)

    def errors(found_centre: Array, found_sd: Array) -> tuple[bool, str]:
        off = [np.sqrt(np.mean(np.square(e / sd))) for e in (found_centre - centre, found_sd - sd)]
        return bool(off[0] <= MAP_ERROR and off[1] <= SD_ERROR), f"MAP off by {off[0]:.3f} sd, sd by {off[1]:.1%}"

    peer, finest = np.inf, Darcy(case, FINEST, sensors)
    for cells in (12, 16, 20, 24, 32, 40, 48, 64):
        for decrement in (0.5, 0.05, 0.005):
            run = partial(invert, case, cells, sensors, y, decrement)
            found_centre, found_sd, xi = run()
            accurate, text = errors(found_centre, found_sd)
            off = np.sqrt(np.mean(np.square(Darcy(case, cells, sensors).solve(xi) - finest.solve(xi)))) / case.sigma if accurate else np.inf
            if off <= READING_ERROR:
                peer = timed(run)[0]
                print(f"{name:8} SciPy {peer:6.3f} s   {text}, readings by {off:.2f} sigma, on {cells} x {cells} elements", flush=True)
                break
        if peer < np.inf:
            break
    command = [pnlab, "fit", "problem.toml", "data.csv", "--at", "points.csv", "--laplace", "--json", "--no-cache"]
    runs = [timed(lambda: subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout, 1) for _ in range(5)]
    own, reports = min(seconds for seconds, _ in runs), [json.loads(output) for _, output in runs]
    fit = min(report["fit_seconds"] for report in reports)
    accurate, text = errors(np.array(reports[0]["map"]), np.array(reports[0]["laplace_sd"]))
    print(f"{name:8} pnlab {own:6.3f} s   {text}" + ("" if accurate else ", which is not accurate enough"))
    print(f"{name:8} {peer / own:.2f} times as fast, or {peer / fit:.2f} without its start and files ({fit:.3f} s)", flush=True)
    return accurate and peer >= 2 * own


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path((sys.argv[2:] or [scratch])[0])
        passed = [compare(str(Path(sys.argv[1]).resolve()), name, root / name) for name in sys.argv[3:] or CASES]
    sys.exit(not all(passed))

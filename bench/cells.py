"""Time warm notebook cells through jupyter_client, against stock GoNB.

Run "pnlab install", and then this with Jupyter's Python: python bench/cells.py [ROUNDS]

The kernels take turns. Every round changes a number in each cell, as a user
would, so that it is compiled and linked again; with --unchanged it does not.
The result cache is off.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager

FIGURE_1 = """
var eq = pnlib.Equation{Operator: "-0.1*lap(u) + u^3", Domain: pnlib.UnitSquare, Boundary: pnlib.Dirichlet}
var truth = pnlib.Func("sin(pi*x)*sin(2*pi*y)*exp(x)")
var data = eq.Simulate(truth, pnlib.Design{N: 2000, Sigma: 0.5, Seed: ROUND})
var post = eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, 4), Smoothness: 1.25, Amplitude: 2})
%%
pnlib.Show(post, post.Plot(truth))
"""

BARE_LINE = """
import (
    "bytes"

    "github.com/janpfeifer/gonb/gonbui"
    "gonum.org/v1/plot"
    "gonum.org/v1/plot/plotter"
)
%%
p := plot.New()
line, _ := plotter.NewLine(plotter.XYs{{0, 0}, {1, ROUND}})
p.Add(line)
picture, _ := p.WriterTo(400, 300, "svg")
var svg bytes.Buffer
picture.WriteTo(&svg)
gonbui.DisplaySVG(svg.String())
gonbui.Sync()
"""

# Were it computed, each would simulate a million points and fit them and sample.
HEAVY = """
var heavyINDEX = eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 1_000_000, Sigma: 0.5, Seed: INDEX}),
    pnlib.Prior{Space: pnlib.Splines(3, 6), Smoothness: 1.25}).Sample(pnlib.Sampler{Seed: INDEX})
"""


@dataclass
class Session:
    """A running kernel, the cell that is timed in it, and its times in seconds."""

    name: str
    manager: KernelManager
    cell: str
    wall: list[float] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=60)

    def execute(self, code: str) -> str:
        """Run a cell and return the contents of its messages."""
        messages: list[str] = []
        reply = self.client.execute_interactive(
            code, output_hook=lambda message: messages.append(str(message["content"]))
        )
        if reply["content"]["status"] != "ok":
            raise RuntimeError(f"{self.name}: " + "\n".join(messages))
        return "\n".join(messages)

    def cpu_so_far(self) -> float:
        """Count the kernel, the relay before it, and the programs that they have waited for."""
        process = psutil.Process(self.manager.provisioner.pid)  # type: ignore[union-attr]
        return float(sum(sum(p.cpu_times()[:4]) for p in [process, *process.children()]))

    def measure(self, number: int) -> None:
        cpu, start = self.cpu_so_far(), time.perf_counter()
        shown = self.execute(self.cell.replace("ROUND", str(number)))
        self.wall.append(time.perf_counter() - start)
        self.cpu.append(self.cpu_so_far() - cpu)
        if "<svg" not in shown:
            raise RuntimeError(f"{self.name}: the cell drew nothing")


def stock(ours: KernelSpec) -> KernelSpec:
    """Return the same GoNB alone, with the plain go and goimports, spared the wait for a proxy."""
    tools = [str(Path(ours.env[name]).parent) for name in ("PNLAB_GO", "PNLAB_GOIMPORTS")]
    env = {"PATH": ":".join([*tools, "${PATH}"]), "GOFLAGS": "", "GOPROXY": "off"}
    argv = [ours.argv[-1], "--kernel", "{connection_file}"]
    return KernelSpec(argv=argv, language="go", env=env | {"PINS": ours.env["PNLAB_SOURCE"]})


def start(stack: ExitStack, name: str, spec: KernelSpec, cell: str) -> Session:
    manager = KernelManager()
    manager._kernel_spec = spec
    manager.start_kernel(env=os.environ | {"PNLAB_CACHE": "off"}, stderr=subprocess.DEVNULL)
    stack.callback(manager.shutdown_kernel)
    session = Session(name, manager, cell)
    stack.callback(session.client.stop_channels)
    return session


def compare(ours: Session, other: Session, target: float) -> None:
    wall = statistics.median(ours.wall) / statistics.median(other.wall)
    cpu = statistics.mean(ours.cpu) / statistics.mean(other.cpu)
    print(f"{ours.name} / {other.name}: wall {wall:.2f}, CPU {cpu:.2f} (target {target:.2f} or less)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", type=int, nargs="?", default=30)
    parser.add_argument("--unchanged", action="store_true", help="run the same cells again and again")
    options = parser.parse_args()
    spec = KernelSpecManager().get_kernel_spec("pnlab")
    with ExitStack() as stack:
        bare = start(stack, "one line in stock GoNB", stock(spec), BARE_LINE)
        bare.execute('!*cp "$PINS/go.mod" "$PINS/go.sum" . && chmod u+w go.* && go mod edit -module=cells')
        # Its "go get" reads the dependencies' dependencies, which no build has fetched.
        proxy = subprocess.check_output([spec.env["PNLAB_GO"], "env", "GOPROXY"], text=True).strip()
        bare.execute(f"!*GOPROXY={shlex.quote(proxy)} go mod download all")
        figure = start(stack, "Figure 1", spec, FIGURE_1)
        later = start(stack, "Figure 1 after 20 declarations", spec, FIGURE_1)
        sessions = [bare, figure, later]
        first = int(time.time())  # New numbers, so that the build cache has met none of these cells.
        for session in sessions:
            session.measure(first)
        for index in range(20):
            later.execute(HEAVY.replace("INDEX", str(index)))
        for session in sessions:
            session.measure(first + 1)
            session.wall, session.cpu = [], []
        for number in range(options.rounds):
            for session in sessions[number % 3 :] + sessions[: number % 3]:
                session.measure(first + 1 if options.unchanged else first + 2 + number)
    for session in sessions:
        wall, cpu = statistics.median(session.wall), statistics.mean(session.cpu)
        print(f"{session.name:32} wall {1000 * wall:4.0f} ms   CPU {1000 * cpu:4.0f} ms")
    compare(figure, bare, 1.25)
    compare(later, figure, 1.1)


if __name__ == "__main__":
    main()

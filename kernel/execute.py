"""Settings with which nbconvert executes a notebook for pnlab."""

import time
from typing import Any

c = get_config()  # type: ignore[name-defined]  # noqa: F821


# GoNB dates its messages to the second, too coarsely for nbconvert's own timing.
def start(cell: Any, **_: Any) -> None:
    cell.metadata["seconds"] = -time.monotonic()


def finish(cell: Any, **_: Any) -> None:
    cell.metadata["seconds"] += time.monotonic()


c.ExecutePreprocessor.on_cell_execute = start
c.ExecutePreprocessor.on_cell_executed = finish
c.ExecutePreprocessor.record_timing = False
c.ExecutePreprocessor.coalesce_streams = True
c.ExecutePreprocessor.timeout = None

"""How long the commands take to start."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.report import Figures, median_ms, show
from tests.rig.processes import Process
from tests.rig.stack import ROOT

PAUSEGATE = Path(sys.executable).with_name("pausegate")
ROUNDS = 15


def _command_ms(*command: object) -> float:
    return median_ms(lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True), ROUNDS)


def _dev_ms() -> float:
    with tempfile.TemporaryDirectory() as name:
        folder, began = Path(name), time.perf_counter()
        command = [PAUSEGATE, "dev", "--data-dir", folder, "--port", "0"]
        dev = Process(command, folder / "log", (folder / "target.json").exists).start()
        ready = time.perf_counter()
        dev.stop(signal.SIGINT)
    return (ready - began) * 1000


def measure() -> Figures:
    times = {
        'python -c "import typer"': _command_ms(sys.executable, "-c", "import typer"),
        "pausegate --help": _command_ms(PAUSEGATE, "--help"),
        "pausegate validate": _command_ms(
            PAUSEGATE, "validate", ROOT / "examples/invoice_approval/invoice_approval.yaml"
        ),
        "pausegate dev, until ready": sorted(_dev_ms() for _ in range(3))[1],
    }
    bare, helping, validating, dev = times.values()
    show(["Starting", "ms"], list(times.items()))
    return {"help_vs_bare": helping / bare, "validate_vs_bare": validating / bare, "dev_seconds": dev / 1000}

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from pausegate.cli.demo.stage import open_stage
from pausegate.cli.demo.story import DemoFailed, tell
from tests.rig.processes import clean_environment

ROOT = Path(__file__).parents[2]


def test_the_demo_runs_from_an_installed_wheel_in_any_folder(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index"]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True, capture_output=True)
    # The dependencies are borrowed from this environment. A folder named in a .pth file is not searched
    # for .pth files of its own, so the checkout stays out of sight.
    [packages] = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    environment = clean_environment(PAUSEGATE_DATABASE_URL="not://read", TEMPORAL_NAMESPACE="production")
    result = subprocess.run(
        [python.with_name("pausegate"), "demo"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stdout + result.stderr
    for words in (
        "supplier_docs_received",
        "403 PERMISSION_DENIED",
        "SIGKILL",
        "approve",
        "exactly one record",
    ):
        assert words in result.stdout


async def test_the_demo_fails_when_a_claim_does_not_hold():
    async with open_stage() as stage, httpx.AsyncClient(trust_env=False) as client:
        await stage.start("api", "worker", "erp")
        await client.post(stage.url("erp"), json={"name": "A stray record"})

        with pytest.raises(DemoFailed, match="the ERP has received nothing"):
            await tell(stage)

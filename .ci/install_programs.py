"""Installs PostgreSQL, Docker Compose and Node.js from conda-forge into the given folder."""

import asyncio
import sys
from pathlib import Path

import rattler


async def main(prefix: Path) -> None:
    specs = ["postgresql 17.*", "docker-compose", "nodejs 22.*"]
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(main(Path(sys.argv[1]).resolve()))

"""The `temporal` CLI, downloaded once into the user's cache folder."""

import shutil
import sys
from pathlib import Path

import platformdirs
from filelock import AsyncFileLock

from pausegate.errors import SetupError

VERSION = "1.7.0"


class EmbeddedTemporalError(SetupError):
    """The embedded Temporal server could not be installed or started. The message is meant for the user."""


async def temporal_binary() -> Path:
    """Return the CLI's path, downloading it on first use.

    The file appears whole or not at all, and processes that ask at the same time share one download.
    """
    cache = platformdirs.user_cache_path("pausegate", appauthor=False)
    binary = cache / f"temporal-{VERSION}"
    if not binary.exists():
        try:
            await _install(binary)
        except Exception as error:  # The downloaders' errors share no base class.
            raise EmbeddedTemporalError(
                f"could not download the Temporal CLI {VERSION} into {cache}: {error}\n"
                f"Check the network and free disk space, or put a copy of the CLI at {binary}."
            ) from error
    return binary


async def _install(binary: Path) -> None:
    binary.parent.mkdir(parents=True, exist_ok=True)
    async with AsyncFileLock(binary.with_name("download.lock")):
        if binary.exists():
            return
        staging = binary.with_name("download")
        shutil.rmtree(staging, ignore_errors=True)  # Left by a download that was killed.
        staging.mkdir()
        try:
            (await _download(staging)).replace(binary)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


# The downloaders are imported late, since every start but the first does without them.
if sys.platform == "linux":

    async def _download(staging: Path) -> Path:
        import rattler

        records = await rattler.solve(
            ["conda-forge"],
            [f"temporalio-cli =={VERSION}"],
            gateway=rattler.Gateway(cache_dir=staging / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, staging / "prefix", cache_dir=staging / "cache", show_progress=False)
        return staging / "prefix" / "bin" / "temporal"

else:

    async def _download(staging: Path) -> Path:
        from temporalio.testing import WorkflowEnvironment

        # The SDK downloads only as part of starting a server.
        server = await WorkflowEnvironment.start_local(
            download_dest_dir=str(staging), dev_server_download_version=f"v{VERSION}"
        )
        await server.shutdown()
        return next(staging.glob("temporal*"))

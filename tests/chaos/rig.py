"""Two API processes, two workers and the receivers, on a PostgreSQL and a Temporal that are given."""

import asyncio
import itertools
import random
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, closing

from temporalio.client import Client

from tests.chaos import flows
from tests.chaos.banks import Banks
from tests.chaos.cables import Cable
from tests.chaos.calling import Calls
from tests.rig.processes import start_all
from tests.rig.stack import Stack

SETTINGS = {
    "PAUSEGATE_SETUP": "tests.chaos.tampering:SETUP",
    "PAUSEGATE_ANSWER_SECONDS": 10,
    "PAUSEGATE_REQUESTS_PER_MINUTE": 10**6,
}


class Rig:
    def __init__(self, stack, postgres, seed):
        self.stack, self.postgres, self.temporal, self.seed = stack, postgres, stack.temporal, seed
        self.banks, self.cables, self.apis, self.workers = Banks(), [], [], []
        self.faults, self.versions = Counter(), itertools.count(1)
        # So that no two faults stop and start one process at once.
        self.locks = defaultdict(asyncio.Lock)
        # By run id: why the operator had to step in.
        self.stories, self.repairs = [], {}

    def chance(self, *purpose):
        return random.Random(repr((self.seed, *purpose)))

    async def start(self, pairs):
        stack, temporal_port = self.stack, self.temporal.address.rpartition(":")[2]
        await self.banks.start()
        self.cables = [await Cable(port).start() for port in (self.postgres.port, temporal_port)]
        by_cable = {
            "PAUSEGATE_DATABASE_URL": stack.database_url.replace(
                f":{self.postgres.port}/", f":{self.cables[0].port}/"
            ),
            "TEMPORAL_ADDRESS": f"127.0.0.1:{self.cables[1].port}",
        }
        for settings in ({}, by_cable)[:pairs]:
            self.apis.append(stack.new_api(**settings))
            self.workers.append(stack.new_worker(**settings))
        await asyncio.to_thread(start_all, *self.apis, *self.workers)
        self.client = await Client.connect(self.temporal.address)
        self.calls = Calls([api.client.url for api in self.apis], stack.tokens)
        for bank in flows.BANKS:
            stack.declare(name=f"order_{bank}")
            saved = await self.calls.insist(
                "admin", "PUT", f"/connections/{bank}", flows.connection(bank, self.banks.url)
            )
            assert saved.status == 200, saved.body
        await self.publish()

    async def publish(self):
        version, shapes = next(self.versions), (*flows.SHAPES, "child")
        definitions = [flows.definition(shape, bank, version) for shape in shapes for bank in flows.BANKS]
        assert (
            await self.calls.insist("author", "POST", "/automation/_apply", {"flows": definitions})
        ).status == 200


@asynccontextmanager
async def running(folder, postgres, temporal, seed, pairs=2, **settings):
    with closing(
        Stack(folder, postgres.new_database(), temporal, **SETTINGS | {"CHAOS_FOLDER": folder} | settings)
    ) as stack:
        rig = Rig(stack, postgres, seed)
        await rig.start(pairs)
        try:
            yield rig
        finally:
            await rig.calls.close()
            rig.banks.stop()
            for cable in rig.cables:
                cable.server.close()
                cable.cut()

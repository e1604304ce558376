"""What the tests' workers offer to script nodes."""

import asyncio
import time

from pausegate.setup import Setup


def broken(inputs):
    raise ValueError("no such ledger")


async def later(inputs):
    await asyncio.sleep(0)
    return inputs


FUNCTIONS = {
    "double": lambda inputs: inputs["amount"] * 2,
    "later": later,
    "broken": broken,
    "slow": lambda inputs: time.sleep(2),
    "unwritable": lambda inputs: object(),
}
SETUP = Setup(functions=FUNCTIONS)

import asyncio

import pytest

from pausegate.errors import SetupError
from pausegate.store.chores import alongside


async def test_a_teams_own_exception_comes_out_as_it_was_raised():
    with pytest.raises(SetupError, match="theirs"):
        async with alongside(asyncio.sleep(60)):
            raise SetupError("theirs")

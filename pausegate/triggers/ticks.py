"""Starts what is due. A tick only says "look now", so a repeated or forged one starts nothing extra."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta

from more_itertools import sliced

from pausegate.errors import FilterTooSlow, FlowDisabled, FlowNotFound, PausegateError, StoreUnavailable
from pausegate.flows import catalog
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.expressions import Scope
from pausegate.interpreter.failures import NodeFailure
from pausegate.interpreter.filters import fill_filter
from pausegate.interpreter.messages import Subject
from pausegate.interpreter.schedules import Schedule, TimeRelative
from pausegate.interpreter.values import Json, fingerprint, timestamp
from pausegate.records.contract import Actor, Query
from pausegate.runs.context import SENT_AT_ONCE, Context
from pausegate.runs.start import start_run
from pausegate.store.schema import installation_id

MAX_DAYS_CAUGHT_UP = 31


async def fire_due(context: Context, flow_name: str, now: datetime) -> None:
    """However many moments were missed, the flow runs once, for the latest."""
    with suppress(FlowNotFound, FlowDisabled):
        async with context.database.snapshot() as sql:
            published = await catalog.current(sql, flow_name)
        config, since = published.flow.start.config, published.fired_through
        if (
            not (config.timetable and since and published.is_runnable)
            or (due := config.timetable.last_due(now)) <= since
        ):
            return
        # Another installation may have the same flow, the same namespace and the same receivers.
        scope = [await installation_id(context.database), flow_name]
        triggers = [Trigger(_run_id(*scope, timestamp(due)), {"scheduledAt": timestamp(due)})]
        is_done = True
        if config.time_relative:
            days = list(_days_to_sweep(config.timetable, config.time_relative, since, due))
            triggers, is_done = await _sweep(context, scope, config.time_relative, days, due)
        how = {"type": "time_relative" if config.time_relative else "schedule"}
        for some in sliced(triggers, SENT_AT_ONCE):
            async with context.transaction() as tx:
                for trigger in some:
                    await start_run(tx, published, trigger, how)
        if is_done:
            async with context.database.transaction() as sql:
                await catalog.note_fired(sql, flow_name, due)


def _days_to_sweep(
    schedule: Schedule, relative: TimeRelative, since: datetime, due: datetime
) -> Iterator[date]:
    """An offset is met on one day only, so the days that an outage swallowed are swept too."""
    for _ in range(MAX_DAYS_CAUGHT_UP if relative.offset_days else 1):
        if due > since:
            local = due.astimezone(schedule.zone)
            yield local.date()
            midnight = local.replace(hour=0, minute=0, second=0, microsecond=0)
            due = schedule.last_due(midnight - timedelta(seconds=1))


async def _sweep(
    context: Context, scope: list[str], relative: TimeRelative, days: list[date], due: datetime
) -> tuple[list[Trigger], bool]:
    """One trigger for each record, window and day, and False if the next tick is to sweep these days again.

    Trouble becomes a failed run that names it.
    """
    store, triggers, is_done = context.records, [], True
    problem = f"more than maxRecords ({relative.max_records}) match; the rest were not started"
    try:
        narrowed = {} if relative.filter is None else fill_filter(relative.filter, Scope({}, due))
        for day, (first, last) in ((day, window) for day in days for window in relative.windows()):
            dates = {"$gte": str(day + timedelta(first)), "$lt": str(day + timedelta(last + 1))}
            query = Query({"$and": [{relative.date_field: dates}, narrowed]}, limit=relative.max_records + 1)
            async with context.database.snapshot() as sql:
                blank = await store.with_declared_fields(sql, relative.object, {})
                found = await store.find(sql, Actor(None, is_system=True), relative.object, query)
            for record in (blank | each for each in found[: relative.max_records]):
                run_id = _run_id(*scope, str(day), first, last, record["id"])
                triggers.append(Trigger(run_id, record, subject=Subject(record, relative.object)))
            if len(found) > relative.max_records:
                break
        else:
            return triggers, True
    except StoreUnavailable:
        raise
    except (PausegateError, NodeFailure) as error:
        problem, is_done = str(error), not isinstance(error, FilterTooSlow)
    return [*triggers, Trigger(_run_id(*scope, timestamp(due)), error=f"timeRelative: {problem}")], is_done


def _run_id(*parts: Json) -> str:
    return f"run_{fingerprint(parts)[:32]}"

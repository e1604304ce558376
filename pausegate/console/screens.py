"""A run as its starter sees it: one screen after the other, and then where it has come to rest."""

from contextlib import suppress

from fastapi import Response
from fastapi.responses import JSONResponse

from pausegate.console.inputs import Input, place_faults, read_all, require_readable
from pausegate.console.pages import HEADERS, Page, Visiting, page_router
from pausegate.console.records import RecordForm
from pausegate.errors import PausegateError, ResumeInProgress, RunNotFound
from pausegate.interpreter.resume import Resume
from pausegate.interpreter.values import JsonObject
from pausegate.runs.door import Which, open_screen, resume_run
from pausegate.runs.following import current_rest, hidden_fields
from pausegate.runs.rest import Rest, ScreenView

router = page_router()


@router.get("/forms/{run_id}")
async def show_rest(page: Visiting, run_id: str, pause: str | None = None) -> Response:
    rest = await current_rest(page.context, page.caller, run_id)
    screen = (await _screen(page, rest, pause) if pause else None) or rest.screen
    if screen is None:
        return page.show("rest", rest=rest)
    if screen.kind == "object-form":
        return page.show("screen", rest=rest, screen=screen, inputs=(await _record_form(page, screen)).inputs)
    inputs = list(map(Input.of_field, screen.fields))
    await _without_hidden(page, screen, inputs, {each.name: each.default for each in inputs})
    return page.show("screen", rest=rest, screen=screen, inputs=inputs)


@router.post("/forms/{run_id}/hidden")
async def list_hidden(page: Visiting, run_id: str) -> Response:
    screen = await _screen(
        page, await current_rest(page.context, page.caller, run_id), page.form.get("pause", "")
    )
    inputs = list(map(Input.of_field, screen.fields if screen else ()))
    if screen:
        await _without_hidden(page, screen, inputs, read_all(inputs, page.form))
    return JSONResponse([each.name for each in inputs if each.is_hidden], headers=HEADERS)


@router.post("/forms/{run_id}")
async def answer(page: Visiting, run_id: str) -> Response:
    rest = await current_rest(page.context, page.caller, run_id)
    if not (screen := await _screen(page, rest, page.form.get("pause", ""))):
        return page.go("forms", run_id, done="stale")
    form = await _record_form(page, screen) if screen.kind == "object-form" else None
    inputs = form.inputs if form else list(map(Input.of_field, screen.fields))
    try:
        if form:
            await form.save(page)
            answers = {screen.id_variable: form.record_id} if screen.id_variable else {}
        else:
            answers = await _without_hidden(page, screen, inputs, read_all(inputs, page.form))
            require_readable(inputs)
        await resume_run(
            page.context, page.caller, rest.flow_name, run_id, Which(screen.pause_id), Resume(answers)
        )
    except (ResumeInProgress, RunNotFound):
        return page.go("forms", run_id, done="stale")
    except PausegateError as refusal:
        return page.show(
            "screen", refusal, rest=rest, screen=screen, inputs=inputs, problem=place_faults(inputs, refusal)
        )
    return page.go("forms", run_id)


async def _screen(page: Page, rest: Rest, pause_id: str) -> ScreenView | None:
    with suppress(RunNotFound):
        return await open_screen(
            page.context, page.caller, rest.flow_name, rest.run_id, Which(pause_id or "none")
        )
    return None


async def _without_hidden(
    page: Page, screen: ScreenView, inputs: list[Input], answers: JsonObject
) -> JsonObject:
    has_conditions = any(field.get("visibleWhen") for field in screen.fields)
    hidden = (
        await hidden_fields(page.context, page.caller, screen.pause_id, answers) if has_conditions else []
    )
    for each in inputs:
        each.is_hidden = each.name in hidden
    return {name: value for name, value in answers.items() if name not in hidden}


async def _record_form(page: Page, screen: ScreenView) -> RecordForm:
    if screen.mode == "edit":
        return await RecordForm.open(page, screen.object_name or "", screen.record_id or "")
    # Named after the pause, so that sending the form twice makes one record.
    record_id = screen.pause_id.removeprefix("pause_")
    return await RecordForm.open(page, screen.object_name or "", record_id, new_with=screen.defaults or {})

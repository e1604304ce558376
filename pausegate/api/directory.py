"""Routes that manage users, and what an identity provider's groups stand for."""

from typing import Annotated, Literal

from fastapi import Path, Query, Request, Response
from pydantic import Field

from pausegate import errors
from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, GuardedRoute, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.directory import roster
from pausegate.directory.callers import Action
from pausegate.directory.roster import Group, Person, Places, Profile, Roster
from pausegate.operations.people import change_directory
from pausegate.store.tables import users
from pausegate.views import View
from pausegate.web.intake import bounded_body

router = guarded_router(f"{PREFIX}/directory", "directory", Action.DIRECTORY)

_FAILURES = documented(Failure, errors.NotFound, errors.InvalidState)

UserId = Annotated[str, Path(pattern=r"^[^\s:,]+$", max_length=128)]
GroupName = Annotated[str, Path(min_length=1, max_length=roster.MAX_NAME)]


class User(View):
    id: str
    name: str
    email: str | None = None
    manager: str | None = None
    external_id: str | None = None
    active: bool
    source: Literal["directory", "oidc", "scim"]
    positions: list[str]
    teams: list[str]
    departments: list[str]
    roles: list[str]
    groups: list[str] = Field(description="These add the places that they are mapped to.")


class UserPage(View):
    users: list[User]
    has_more: bool
    next_cursor: str | None = None


class Groups(View):
    groups: list[Group]


class Replaced(View):
    deactivated: list[str]


@router.put("", response_model=Success[Replaced], responses=_FAILURES)
async def replace_directory(context: Services, caller: Calling, body: Roster) -> Response:
    """Users who are left out are deactivated, unless they came from the identity provider."""
    change = await change_directory(context, roster.apply_roster, body, by=caller.id)
    return success(Replaced(deactivated=change.leavers))


@router.get("/users", response_model=Success[UserPage], responses=_FAILURES)
async def list_users(
    context: Services, limit: Annotated[int, Query(ge=1, le=1000)] = 100, cursor: str = ""
) -> Response:
    async with context.database.snapshot() as sql:
        found = await roster.list_people(sql, users.c.id > cursor, limit=limit + 1)
    more = {
        "has_more": len(found) > limit,
        "next_cursor": found[limit - 1]["id"] if len(found) > limit else None,
    }
    return success(UserPage.model_validate({"users": found[:limit], **more}))


@router.get("/users/{user_id}", response_model=Success[User], responses=_FAILURES)
async def get_user(context: Services, user_id: UserId) -> Response:
    async with context.database.snapshot() as sql:
        for person in await roster.list_people(sql, users.c.id == user_id):
            return success(User.model_validate(person))
    raise errors.NotFound(f"There is no user '{user_id}' in the directory")


@router.put("/users/{user_id}", response_model=Success[User], responses=_FAILURES)
async def save_user(context: Services, caller: Calling, user_id: UserId, body: Profile) -> Response:
    await change_directory(
        context, roster.save_person, Person.model_construct(id=user_id, **vars(body)), by=caller.id
    )
    return await get_user(context, user_id)


@router.delete("/users/{user_id}", response_model=Success[User], responses=_FAILURES)
async def deactivate_user(context: Services, caller: Calling, user_id: UserId) -> Response:
    """They lose their tokens, places and seats. Their name stays on what they did."""
    await change_directory(context, roster.deactivate, user_id, by=caller.id)
    return await get_user(context, user_id)


@router.get("/groups", response_model=Success[Groups], responses=_FAILURES)
async def list_groups(context: Services) -> Response:
    async with context.database.read() as sql:
        return success({"groups": await roster.list_groups(sql)})


@router.put("/groups/{name:path}", response_model=Success[Groups], responses=_FAILURES)
async def map_group(context: Services, caller: Calling, name: GroupName, body: Places) -> Response:
    await change_directory(context, roster.map_group, name, body, by=caller.id)
    return await list_groups(context)


@router.delete("/groups/{name:path}", response_model=Success[Groups], responses=_FAILURES)
async def unmap_group(context: Services, caller: Calling, name: GroupName) -> Response:
    await change_directory(context, roster.map_group, name, None, by=caller.id)
    return await list_groups(context)


class _ScimRoute(GuardedRoute):
    has_json_body = False


scim = guarded_router("/scim/v2", "scim", Action.DIRECTORY, route_class=_ScimRoute)


@scim.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
async def serve_scim(context: Services, caller: Calling, request: Request, path: str) -> Response:
    from pausegate.api import scim_protocol  # its libraries take a second to load, and few need them

    return await scim_protocol.answer(context, caller, request, path, await bounded_body(request))

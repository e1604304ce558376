"""Who may read and write an object."""

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.tokens import KEY_PREFIX
from pausegate.errors import ObjectNotFound, PermissionDenied
from pausegate.interpreter.values import JsonObject
from pausegate.records.contract import Actor, Right, Shape
from pausegate.records.declarations import EVERYONE, OBJECT_NAME
from pausegate.store.prepared import Prepared
from pausegate.store.tables import memberships, objects, users

_DECLARATION_AND_ROLES = Prepared(
    select(
        select(objects.c.declaration).where(objects.c.name == bindparam("object_name")).label("declaration"),
        select(users.c.roles).where(users.c.id == bindparam("user_id"), users.c.active).label("roles"),
    )
)
_PLACES = select(memberships.c.kind, memberships.c.name).where(memberships.c.user_id == bindparam("user_id"))
_OPEN: JsonObject = {"read": [EVERYONE], "write": [EVERYONE], "unique": []}


async def admit(
    sql: AsyncConnection, actor: Actor, object_name: str, *rights: Right, open_objects: bool
) -> Shape:
    """Refuse an actor who lacks one of the rights. Grants and places are read as they are now."""
    if actor.user_id is None and not actor.is_system:
        raise PermissionDenied("Records need a user; a flow that runs without one needs `runAs: system`")
    if not OBJECT_NAME.fullmatch(object_name):
        raise ObjectNotFound(f"{object_name!r:.80} cannot name an object: use a to z, digits and '_'")
    [found] = await _DECLARATION_AND_ROLES.rows(sql, object_name=object_name, user_id=actor.user_id)
    declaration, roles = found.values()
    if declaration is None and not open_objects:
        raise ObjectNotFound(f"The object '{object_name}' is not declared; see `pausegate objects apply`")
    declaration = declaration or _OPEN
    if not actor.is_system and "admin" not in (roles or ()):
        for right in rights:
            if not await _is_granted(sql, str(actor.user_id), roles is not None, set(declaration[right])):
                raise PermissionDenied(f"'{actor.user_id}' may not {right} records of '{object_name}'")
    return Shape.of(object_name, declaration)


async def _is_granted(sql: AsyncConnection, user_id: str, is_active: bool, grantees: set[str]) -> bool:
    if user_id.startswith(KEY_PREFIX):
        return user_id in grantees
    if not is_active:
        return False
    if grantees & {EVERYONE, f"user:{user_id}"}:
        return True
    places = await sql.execute(_PLACES, {"user_id": user_id})
    return any(f"{kind}:{name}" in grantees for kind, name in places)

"""Replies as ObjectStack's clients expect them, with numbers exactly as they came in."""

from typing import Any, Generic, Literal, TypeVar

from fastapi import Response

from pausegate.interpreter.values import encode
from pausegate.views import SnakeView, View

PREFIX = "/api/v1"

T = TypeVar("T")


class Success(View, Generic[T]):
    success: Literal[True]
    data: T


class ExactJson(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return encode(_as_json(content))


def success(data: Any, status: int = 200, headers: dict[str, str] | None = None) -> ExactJson:
    return ExactJson({"success": True, "data": _as_json(data)}, status, headers)


def _as_json(content: Any) -> Any:
    return content.as_json() if isinstance(content, SnakeView) else content


def split_commas(values: list[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",") if part.strip()]

"""Settings, read from `PAUSEGATE_*` environment variables. Temporal's own are read by its SDK."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, IPvAnyNetwork
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _comma_separated(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Seconds = Annotated[float, Field(gt=0, le=120)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PAUSEGATE_", frozen=True, hide_input_in_errors=True)

    database_url: str = Field(repr=False)
    database_connections: Annotated[int, Field(ge=2)] = 10
    task_queue: str = "pausegate"
    answer_seconds: Seconds = 10
    sticky_queue_seconds: Seconds = 2
    workflow_task_seconds: Annotated[Seconds, Field(ge=1)] = 10
    allowed_networks: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_comma_separated)] = []

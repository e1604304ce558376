"""What a team brings: its data converter, interceptors, script functions and node types."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from pausegate.errors import SetupError
from pausegate.interpreter.graph import Node
from pausegate.interpreter.nodes import register

if TYPE_CHECKING:
    from temporalio import client, converter, worker

VARIABLE = "PAUSEGATE_SETUP"


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Making one registers its node types. Every process of an installation needs the same."""

    data_converter: "converter.DataConverter | None" = None
    interceptors: "Sequence[client.Interceptor | worker.Interceptor]" = ()
    functions: Mapping[str, Callable[[dict[str, Any]], Any]] = field(default_factory=dict)
    node_types: Sequence[type[Node]] = ()

    def __post_init__(self) -> None:
        for node_type in self.node_types:
            register(node_type)


def load_setup() -> Setup:
    """The one that PAUSEGATE_SETUP names as `module:attribute`, importable from the current folder."""
    if not (name := os.environ.get(VARIABLE)):
        return Setup()
    sys.path.append(str(Path.cwd()))
    try:
        setup = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"{VARIABLE}={name} cannot be loaded: {error}") from None
    if not isinstance(setup, Setup):
        raise SetupError(f"{VARIABLE}={name} must name a pausegate.setup.Setup")
    return setup

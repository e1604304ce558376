"""Loads the Python functions that `script` nodes may call."""

import sys
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

from pausegate.dispatch.scripts import Functions
from pausegate.errors import SetupError


def load_functions(name: str | None) -> Functions:
    """`name` is `module:attribute`, importable from the current folder."""
    if name is None:
        return {}
    sys.path.append(str(Path.cwd()))
    try:
        functions = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"--functions {name} cannot be loaded: {error}") from None
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise SetupError(f"--functions {name} must be a dict of names and functions, such as tasks:FUNCTIONS")
    return functions

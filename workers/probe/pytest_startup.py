"""Do the common part of pytest's start-up once, before runs are forked.

This relies on pytest's internals. Where they differ from what we expect, pytest starts as usual.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
from pathlib import Path
from typing import Any


def list_only_hooks_and_fixtures() -> None:
    """Hide the other names in pytest's own plugins, each of which it would examine twice."""
    with contextlib.suppress(AttributeError, ImportError):
        marker_of = importlib.import_module("_pytest.fixtures").getfixturemarker
        for plugin in importlib.import_module("_pytest.config").default_plugins:
            members = vars(importlib.import_module(f"_pytest.{plugin}"))
            if "__dir__" not in members:
                names = [k for k, v in members.items() if k.startswith("pytest_") or marker_of(v)]
                members["__dir__"] = functools.partial(list, names)


def register_builtin_plugins(ours: type) -> None:
    """Make a Config now, for the `pytest.main` call that gets a plugin of type `ours`.

    At this point a Config has read no arguments and no file of the project.
    """
    module: Any = importlib.import_module("_pytest.config")
    with contextlib.suppress(AttributeError, TypeError):
        make = module.get_config
        named = "prog" in inspect.signature(make).parameters
        config = make(prog="pytest.main()") if named else make()
        invocation = type(config.invocation_params)

        def hand_over(args: Any = None, plugins: Any = None, **more: object) -> Any:
            module.get_config = make
            if not any(isinstance(plugin, ours) for plugin in plugins or ()):
                return make(args, plugins, **more)
            config.invocation_params = invocation(args=args, plugins=plugins, dir=Path.cwd())
            return config

        module.get_config = hand_over

"""Follow pytest's imports and fixtures, to tell a test's own changes from shared set-up."""

from __future__ import annotations

import re
from collections.abc import Generator
from typing import Any, Protocol

import pytest

from .changes import MISSING, Sharer, defined_by
from .sharing import SharedObjects

# pytest runs these through fixtures of its own.
_SET_UP_FIXTURE = re.compile(r"_?(xunit|unittest)_set(up_|Up)(class|Class|module)")
_SET_UPS = ("setUpClass", "setup_class", "setUpModule", "setup_module")


class Observer(Protocol):
    """What the plugin reports to."""

    def import_started(self, path: str) -> None: ...
    def import_finished(self) -> None: ...
    def pause(self) -> None: ...
    def resume(self) -> None: ...


class StatePlugin:
    """Pauses the comparison of state during each fixture whose one run also serves the target.

    The target gets the same from such a fixture when it runs alone, so that is no difference.
    """

    def __init__(self, observer: Observer, shared: SharedObjects) -> None:
        self.observer, self.shared = observer, shared
        # The tests that are yet to finish. The target is the last.
        self.ahead: list[Any] = []
        # How many of the test's own fixtures and bodies are running.
        self.running = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        is_file = isinstance(collector, pytest.Module)
        if is_file:
            self.observer.import_started(str(getattr(collector, "path", None) or collector.fspath))
        yield
        if is_file:
            self.observer.import_finished()

    def pytest_collection_finish(self, session: Any) -> None:
        self.ahead = list(session.items)
        for target in self.ahead[-1:]:
            for name in (parameters := _parameters(target)):
                sharer = defined_by(target.function, "parameter", name)
                self.shared.add_parameter(parameters, sharer)

    def pytest_runtest_logfinish(self) -> None:
        del self.ahead[:1]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        yield from self.compared()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        if not self.serves_target(fixturedef, request):
            yield from self.compared()
            return
        self.observer.pause()
        owner = getattr(request.node, "obj", None) if request.scope in ("class", "module") else None
        before = dict(vars(owner)) if owner else {}
        yield
        sharer = _sharer(fixturedef, owner)
        if fixturedef.cached_result and sharer.kind == "fixture":
            self.shared.add_fixture(fixturedef, sharer)
        for name, value in list(vars(owner).items()) if owner else ():
            if before.get(name, MISSING) is not value:
                self.shared.add_attribute(owner, name, sharer)
        if self.running:
            self.observer.resume()

    def compared(self) -> Generator[None, Any, None]:
        self.observer.resume()
        self.running += 1
        yield
        self.running -= 1

    def serves_target(self, fixture: Any, request: Any) -> bool:
        """Return whether the target uses the fixture, and pytest keeps its value until then."""
        if len(self.ahead) < 2:
            return False
        target, name = self.ahead[-1], fixture.argname
        used = getattr(getattr(target, "_fixtureinfo", None), "name2fixturedefs", {}).get(name, ())
        return (
            fixture in used
            and all(request.node in test.listchain() for test in self.ahead)
            and _parameters(target).get(name, MISSING) is getattr(request, "param", MISSING)
        )


def _parameters(test: Any) -> dict[str, Any]:
    return getattr(getattr(test, "callspec", None), "params", {})


def _sharer(fixture: Any, owner: Any) -> Sharer:
    name = next((name for name in _SET_UPS if hasattr(owner, name)), None)
    if name and _SET_UP_FIXTURE.match(fixture.argname):
        return defined_by(getattr(owner, name), "set-up", name, fixture.scope)
    return defined_by(fixture.func, "fixture", fixture.argname, fixture.scope)

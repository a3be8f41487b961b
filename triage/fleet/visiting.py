"""Run a round's experiments on another machine than its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from triage.codec import dump, load
from triage.investigation.ci_setup import nearest_interpreter
from triage.jobs.agent import RunAgent
from triage.jobs.experiments import Answer, Experiment
from triage.jobs.spec import Bench, Expected, Interpreter


@dataclass(frozen=True)
class VisitingBench:
    """The round goes on naming its own interpreters, and the other machine gets its nearest."""

    bench: Bench
    ours: tuple[Interpreter, ...]
    theirs: tuple[Interpreter, ...]
    # Unless it is empty, the runs get keys that none of the round's own has.
    mark: str

    def run(self, experiment: Experiment[Answer], expected: Expected | None = None) -> Answer:
        if type(experiment).__name__ == RunAgent.__name__:
            return self.bench.run(experiment, expected)
        there = {own.path: self._counterpart(own).path for own in self.ours}
        back: dict[str, str] = {}

        def outward(named: dict[str, Any]) -> dict[str, Any]:
            python = there.get(named["python"], self.theirs[0].path)
            back.setdefault(python, named["python"])
            return named | {"python": python, "machine": self.mark}

        def homeward(named: dict[str, Any]) -> dict[str, Any]:
            return named | {"python": back.get(named["python"], named["python"]), "machine": ""}

        sent = load(type(experiment), _changed(dump(experiment), outward))
        answer = dump(self.bench.run(sent, expected))
        loaded: Answer = load(experiment.answer_type(), _changed(answer, homeward))
        return loaded

    def _counterpart(self, own: Interpreter) -> Interpreter:
        same = (
            each for each in self.theirs if (each.path, each.version) == (own.path, own.version)
        )
        return next(same, None) or nearest_interpreter(self.theirs, own.version)


def _changed(value: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """With `change` applied to all Conditions in it."""
    if isinstance(value, list):
        return [_changed(part, change) for part in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("python"), str) and ("commit" in value or len(value) == 1):
        return change(value)
    return {name: _changed(part, change) for name, part in value.items()}

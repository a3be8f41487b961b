"""Run a round's experiments on another machine than its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from triage.analysis.jobs.agent import RunAgent
from triage.analysis.jobs.experiments import Answer, Experiment
from triage.analysis.jobs.spec import ExpectedFailure, Interpreter, JobClient
from triage.base.codec import dump, load
from triage.investigation.ci_setup import nearest_interpreter


@dataclass(frozen=True)
class TranslatingJobClient:
    """The round goes on naming its own interpreters, and the other machine gets its nearest."""

    job_client: JobClient
    ours: tuple[Interpreter, ...]
    theirs: tuple[Interpreter, ...]
    # Unless it is empty, the runs get keys that none of the round's own has.
    mark: str

    def run(
        self, experiment: Experiment[Answer], expected: ExpectedFailure | None = None
    ) -> Answer:
        if type(experiment).__name__ == RunAgent.__name__:
            return self.job_client.run(experiment, expected)
        there = {own.path: self._counterpart(own).path for own in self.ours}
        back: dict[str, str] = {}

        def outward(named: dict[str, Any]) -> dict[str, Any]:
            python = there.get(named["python"], self.theirs[0].path)
            back.setdefault(python, named["python"])
            return named | {"python": python, "machine": self.mark}

        def homeward(named: dict[str, Any]) -> dict[str, Any]:
            return named | {"python": back.get(named["python"], named["python"]), "machine": ""}

        sent = load(type(experiment), _changed(dump(experiment), outward))
        answer = dump(self.job_client.run(sent, expected))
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

"""A place for one run at a time: a checkout, and the preloaded processes that serve it."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from triage.codec import digest
from triage.git import GitError, Repository
from triage.jobs.spec import Workplace
from triage.jobs.trials import Conditions, Trial
from workers.checkout import Checkout
from workers.records import completed
from workers.supervised import Supervised, SupervisorLost

# Each may hold a whole PyTorch in memory.
MOST_PRELOADED = 2


def preload_key(conditions: Conditions) -> str | None:
    """Runs with equal keys can be forks of one process. None for a run that must be fresh."""
    if conditions.fresh or conditions.command:
        return None
    at_start = (conditions.python, conditions.variables, conditions.import_paths)
    return digest(*at_start, conditions.hash_seed, _preloaded_files(conditions))


def _preloaded_files(conditions: Conditions) -> tuple[str, ...]:
    """Only the target's own, since another file's imports may be the very pollution."""
    return (conditions.target.partition("::")[0],) if conditions.target else conditions.files[-1:]


@dataclass
class PreloadCosts:
    """What all slots have learnt about forking, by preload key."""

    startup_seconds: dict[str, float] = field(default_factory=dict)
    run_seconds: dict[str, float] = field(default_factory=dict)
    unsafe: set[str] = field(default_factory=set)


class Slot:
    def __init__(
        self, workplace: Workplace, source: Repository, folder: Path, costs: PreloadCosts
    ) -> None:
        self.workplace, self.costs = workplace, costs
        self.checkout = Checkout(source, folder)
        self.preloaded: dict[str, Supervised] = {}
        self._busy: Supervised | None = None

    def run(self, conditions: Conditions, fork: bool) -> tuple[Trial, str]:
        """The trial and its output."""
        trial, started = Trial(digest(conditions), conditions), time.monotonic()
        try:
            self._drop_outdated(self.checkout.switch(conditions))
        except GitError as error:
            return replace(trial, problem=f"the checkout could not be made: {error}"), ""
        key = preload_key(conditions) if fork else None
        try:
            supervisor = self._forking(key, conditions) if key else None
            if supervisor is None:
                key, supervisor = None, self._start(conditions, None)
                supervisor.get_ready()
            ready = time.monotonic()
            self._busy = supervisor
            reply = supervisor.run(conditions)
        except SupervisorLost as lost:
            self._discard(self._busy)
            return replace(trial, problem=f"the run's supervisor was lost. {lost}"), str(lost)
        if key:
            self.costs.run_seconds[key] = time.monotonic() - ready
        else:
            self._discard(supervisor)
        seconds = round(time.monotonic() - started, 3)
        trial = replace(trial, forked=bool(key), sandboxed=supervisor.sandboxed, seconds=seconds)
        return completed(trial, reply, str(self.checkout.tree)), str(reply.get("output", ""))

    def _start(self, conditions: Conditions, preload: tuple[str, ...] | None) -> Supervised:
        self._busy = Supervised(self.workplace, self.checkout, conditions, preload)
        return self._busy

    def _forking(self, key: str, conditions: Conditions) -> Supervised | None:
        if key in self.costs.unsafe:
            return None
        if key in self.preloaded:
            self.preloaded[key] = self.preloaded.pop(key)
            return self.preloaded[key]
        if len(self.preloaded) >= MOST_PRELOADED:
            self._discard(next(iter(self.preloaded.values())))
        started = time.monotonic()
        supervisor = self._start(conditions, _preloaded_files(conditions))
        try:
            can_fork = supervisor.get_ready()
        except SupervisorLost:
            can_fork = False
        if not can_fork:
            self.costs.unsafe.add(key)
            self._discard(supervisor)
            return None
        self.costs.startup_seconds[key] = time.monotonic() - started
        self.preloaded[key] = supervisor
        return supervisor

    def _drop_outdated(self, changed: list[str]) -> None:
        for supervisor in list(self.preloaded.values()):
            if not supervisor.loaded.isdisjoint(changed):
                self._discard(supervisor)

    def _discard(self, supervisor: Supervised | None) -> None:
        self.preloaded = {k: kept for k, kept in self.preloaded.items() if kept is not supervisor}
        if supervisor is not None:
            supervisor.close()

    def interrupt(self) -> None:
        if self._busy is not None:
            self._busy.interrupt()

    def close(self) -> None:
        for supervisor in list(self.preloaded.values()):
            self._discard(supervisor)

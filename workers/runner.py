"""Carry out jobs. A runner needs a spec and the source, but none of our tables and no token."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from triage.codec import dump, load
from triage.errors import InputError
from triage.git import Repository
from triage.jobs.agent import RunAgent
from triage.jobs.experiments import Bisect, Compare, Devices, ListDevices, Minimise, Observe, Search
from triage.jobs.spec import VERSION, JobSpec, Sink
from workers.agent import run_agent
from workers.experiments.bisecting import bisect
from workers.experiments.counting import compare, observe, search
from workers.experiments.minimising import minimise
from workers.folders import work_folder
from workers.interpreters import list_devices
from workers.lab import Lab
from workers.pool import Pool


def _list_devices(lab: Lab, request: ListDevices) -> Devices:
    return list_devices(request.python, lab.workplace.profile)


_EXPERIMENTS: dict[type, Callable[[Lab, Any], object]] = {
    Bisect: bisect,
    Compare: compare,
    ListDevices: _list_devices,
    Minimise: minimise,
    Observe: observe,
    RunAgent: run_agent,
    Search: search,
}


class Runner:
    """Keeps its checkouts and preloaded processes from one job to the next."""

    def __init__(self, home: Path, folder: Path, source: Repository) -> None:
        self.home, self.folder, self.source = home, folder, source
        self._pools: list[Pool] = []

    def __call__(self, spec: JobSpec, sink: Sink) -> Any:
        kinds = {kind.__name__: kind for kind in _EXPERIMENTS}
        if spec.version > VERSION or spec.experiment not in kinds:
            raise InputError(f"a {spec.experiment} job needs a newer triage; upgrade this runner")
        kind = kinds[spec.experiment]
        lab = Lab(spec, sink, self._pool_for(spec))
        return dump(_EXPERIMENTS[kind](lab, load(kind, spec.parameters)))

    def _pool_for(self, spec: JobSpec) -> Pool:
        if not self._pools or self._pools[-1].workplace != spec.workplace:
            self.close()
            folder = self.folder / str(len(self._pools))
            self._pools.append(Pool(spec.workplace, self.source, folder, self.home))
        return self._pools[-1]

    def close(self) -> None:
        if self._pools:
            self._pools[-1].close()


@contextmanager
def local_runner(home: Path, source: Repository) -> Iterator[Runner]:
    with work_folder(home / "work") as folder, closing(Runner(home, folder, source)) as runner:
        yield runner

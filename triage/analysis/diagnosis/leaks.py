"""Name what a polluter leaks. A difference is a suspect until undoing it makes the test pass."""

from dataclasses import dataclass, replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.findings import Leak, Leaks
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.experiments import Minimise
from triage.analysis.jobs.trials import Trial

MOST_TRIED_SINGLY = 8
MOST_UNCONFIRMED = 5


@dataclass(frozen=True)
class _Suspect:
    id: str
    leak: Leak


def is_second_run(arm: Arm) -> bool:
    """Whether all that runs before the test is the test itself."""
    return arm.conditions.before == (arm.conditions.target,)


def _polluter(arm: Arm) -> str:
    return "its first run" if is_second_run(arm) else "the polluter"


def name_leaks(case: Case, arm: Arm) -> Leaks | None:
    """Find the fewest changes of state whose undoing makes the test pass.

    `arm` fails steadily after its polluters. Returns None if they changed nothing that can be seen.
    """
    once = replace(arm, runs=1, vary=(), seconds=None).but(fresh=case.plain.fresh)
    unconfirmed: list[_Suspect] = []
    # Looking inside every library is slow, and finds many harmless caches.
    for libraries in (False, True):
        watching = _undoing(once, [], libraries=libraries)
        seen = case.observe(f"with the state compared around {_polluter(arm)}", watching.conditions)
        if seen.verdicts[0] != "failed":
            break
        suspects = _suspects(seen.trials[0])
        if fewest := _fewest(case, watching, [suspect.id for suspect in suspects]):
            trial = case.trial(watching.label, _undoing(watching, fewest).conditions)
            leaks = tuple(suspect.leak for suspect in _suspects(trial) if suspect.id in fewest)
            return Leaks(leaks, confirmed=True, run=trial.key) if leaks else None
        unconfirmed = unconfirmed or suspects
    likeliest = tuple(suspect.leak for suspect in unconfirmed[::-1][:MOST_UNCONFIRMED])
    return Leaks(likeliest) if likeliest else None


def _undoing(arm: Arm, ids: list[str], **options: bool) -> Arm:
    instruments = arm.conditions.instruments
    state = instruments.get("state", {}) | options | {"undo": ids}
    label = f"with what {_polluter(arm)} changed undone"
    return arm.but(label, instruments=instruments | {"state": state})


def _suspects(trial: Trial) -> list[_Suspect]:
    """Return the changes that the probe saw, the likeliest last, where `Minimise` looks first."""
    return trial.reported("state", list[_Suspect]) or []


def _fewest(case: Case, arm: Arm, ids: list[str]) -> list[str]:
    if not ids:
        return []
    items = case.run(Minimise(_undoing(arm, ids), "state.undo", "passed")).items
    if items is not None or len(ids) == 1:
        return list(items or ())
    # Undoing everything also undoes what the test needs, such as the set-up of a shared class.
    singly = (_undoing(arm, [one]) for one in ids[::-1][:MOST_TRIED_SINGLY])
    hit = case.search(*singly, wanted="passed").hit
    return list(hit.arm.conditions.instruments["state"]["undo"]) if hit else []

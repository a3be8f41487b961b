"""Register CI's runner labels as runners. Only a survey can tell what their machines are."""

import re
from datetime import timedelta
from fnmatch import fnmatchcase

from sqlalchemy.orm import Session

from triage.analysis.jobs.machines import ACTIONS, Machine
from triage.base.clock import now
from triage.base.service_settings import ActionsSettings
from triage.service.runtime.state import Service
from triage.store.tables.dispatches import DispatchState, end_open_dispatches
from triage.store.tables.marks import get_mark, set_mark
from triage.store.tables.runners import (
    RunnerRow,
    all_runners,
    mark_away,
    store_runner,
    wake_runner_waits,
)

# How long a label that no machine has ever answered to is left alone.
SUSPENSION = timedelta(hours=6)
_PATTERNS = "actions:labels"
_LABEL = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")


def allowed_label(settings: ActionsSettings | None, label: str | None) -> str | None:
    """Return a label in lower case if jobs may be sent there. It may come from a log."""
    label = (label or "").strip().lower()
    patterns = settings.labels if settings and _LABEL.fullmatch(label) else ()
    return label if any(fnmatchcase(label, each.strip().lower()) for each in patterns) else None


def sync_label_runners(service: Service, logged: str | None = None) -> None:
    """Make the runners match the settings. A pattern counts once a log names a label for it."""
    settings = service.configuration.actions
    with service.database.begin() as session:
        theirs = [runner for runner in all_runners(session) if runner.queue.startswith(ACTIONS)]
        known = {runner.name.removeprefix(ACTIONS): runner for runner in theirs}
        patterns = list(settings.labels if settings else ())
        if patterns != get_mark(session, _PATTERNS).get("patterns", []):
            set_mark(session, _PATTERNS, {"patterns": patterns})
            # Each waiting investigation then offers the label that its own log names.
            wake_runner_waits(session)
        named = (*known, logged, *patterns)
        offered = {label for each in named if (label := allowed_label(settings, each))}
        for label in known.keys() - offered:
            reason = "its label is no longer among actions.labels"
            end_open_dispatches(session, DispatchState.WITHDRAWN, reason, queue=known[label].queue)
            session.delete(known[label])
        for label in sorted(offered):
            runner = known.get(label)
            if settings and not (runner and runner.away and now() - runner.changed_at < SUSPENSION):
                store_runner(session, ACTIONS + label, ACTIONS + label, _machine(settings, label))


def _machine(settings: ActionsSettings, label: str) -> Machine:
    return Machine(
        f"CI's {label} machines",
        {"*": ()},
        labels=(label,),
        os="macos" if "macos" in label else "linux",
        images=settings.images,
        described=False,
    )


def suspend_if_never_answered(session: Session, queue: str) -> None:
    """Mark a label as away if no machine ever took a job there, so that its work moves.

    CI retires labels, and old logs go on naming them.
    """
    runner = session.get(RunnerRow, queue)
    if runner and not runner.endings:
        mark_away(runner)

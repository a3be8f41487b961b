"""What an approved patch still needs of a person upstream, besides the project's own review."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy.orm import Session

from triage.store.tables.landings import CiRow, ci_jobs_at, last_approval
from triage.store.tables.threads import ThreadRow


@dataclass(frozen=True)
class PendingAction:
    """What a person must do: open the pull request, see to a failure, approve CI or add a label."""

    kind: Literal["open", "failure", "workflow", "label"]
    url: str
    # Of the jobs that fail, or the labels that are asked for.
    names: tuple[str, ...] = ()


def pending_action_of(session: Session, number: int) -> PendingAction | None:
    """Return what holds an approved patch up, if anything does."""
    approval = last_approval(session, number)
    if approval is None or approval.voided_at:
        return None
    if approval.thread_id is None:
        return PendingAction("open", approval.compare_url) if approval.compare_url else None
    thread = session.get_one(ThreadRow, approval.thread_id)
    ci = session.get(CiRow, thread.id)
    if not (ci and thread.is_open and ci.commit == thread.head):
        return None
    if red := tuple(
        job.name for job in ci_jobs_at(session, thread, thread.head) if job.verdict == "new"
    ):
        return PendingAction("failure", thread.url, red)
    if ci.needs_approval:
        return PendingAction("workflow", thread.url)
    asked = tuple(label for label, step in ci.labels.items() if step == "asked")
    return PendingAction("label", thread.url, asked) if asked else None

"""Update the open findings whose comments have been edited or deleted since they were stored."""

from sqlalchemy.orm import Session

from triage.github.errors import UnavailableError
from triage.service.review.findings import add_finding, points_of
from triage.service.runtime.context import ReconcileContext
from triage.service.runtime.thread_state import comments_in
from triage.store.columns import now
from triage.store.database import read_session
from triage.store.tables.comments import LISTING_DELAY, CommentRow
from triage.store.tables.iterations import findings_of
from triage.store.tables.threads import thread_at


def sync_edited_comments(ctx: ReconcileContext) -> None:
    """Read the open requests again, so that none is carried out in an outdated form."""
    with read_session(ctx.service.database) as session:
        findings = findings_of(session, ctx.id)
        pending = {f.comment_id for f in findings if (f.kind, f.state) == ("request", "open")}
        stored = [session.get_one(CommentRow, number) for number in pending if number]
        threads = {(c.repository, c.number) for c in stored}
        readable = [found for place in threads if (found := thread_at(session, *place))]
    for thread in readable:
        try:
            present = comments_in(ctx.service.github(), thread)
        except UnavailableError:
            continue
        bodies = {f"{comment.kind} {comment.id}": comment.body for comment in present}
        for comment in stored:
            body = bodies.get(f"{comment.kind} {comment.github_id}")
            # A delivery can bring a comment before GitHub's lists have it.
            unlisted = body is None and now() - comment.written_at < LISTING_DELAY
            here = (comment.repository, comment.number) == (thread.repository, thread.number)
            if here and not unlisted:
                with ctx.service.database.begin() as session:
                    _update_findings(session, ctx.id, comment, body or "")


def _update_findings(session: Session, number: int, comment: CommentRow, body: str) -> None:
    """Make a comment's open requests agree with its new text. Settled ones stay on record."""
    asked = [point for point in points_of(comment, body) if point.kind == "request"]
    own = [each for each in findings_of(session, number) if each.comment_id == comment.id]
    for finding in own:
        withdrawn = finding.text not in [point.text for point in asked]
        if withdrawn and (finding.kind, finding.state) == ("request", "open"):
            session.delete(finding)
    for point in asked:
        if point.text not in [finding.text for finding in own]:
            add_finding(session, number, comment, point)

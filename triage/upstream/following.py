"""Keep up with our threads: who pushed, who closed, what CI says and what reached main."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy.orm import Session

from triage.errors import TriageError
from triage.github.client import GitHub
from triage.github.faults import BadTokenError, GoneError, RateLimitError
from triage.github.history import last_actor
from triage.github.issues import read_issue
from triage.github.pull_requests import PullState
from triage.service.work import Work
from triage.service_settings import UpstreamSettings
from triage.store.agenda import is_paused
from triage.store.columns import now
from triage.store.database import reading
from triage.store.landings import CiRow, LandingRow, last_approval, last_landing
from triage.store.threads import Role, ThreadRow, threads_of
from triage.upstream import closes
from triage.upstream.ci import read_ci
from triage.upstream.ci_steps import act_on_ci
from triage.upstream.landing import arrivals_of, record_arrivals, settle_landing, tell_draft
from triage.upstream.offers import REVIEWED, renew_offer
from triage.upstream.sending import bring_to_draft, find_abandoned, look_for_pull
from triage.upstream.threads import read_afresh
from triage.upstream.voiding import retract, settle_approval

# Polling does not see a job finish, or a commit reach main. A look at those takes many requests.
POLLS_TO_A_LOOK = 5
SOON, SELDOM = timedelta(minutes=5), timedelta(hours=3)
# CI may take this long to start, and is no longer expected to end after that long.
CI_STARTS, CI_ENDS = timedelta(hours=1), timedelta(days=3)


def follow(work: Work) -> None:
    with reading(work.service.database) as session:
        threads = threads_of(session, work.id)
    if not threads:
        return
    due = [one for one in threads if one.has_news or (one.read_at and one.read_at <= now())]
    reads = (partial(_read, thread=thread) for thread in due)
    _do_each(work, find_abandoned, look_for_pull, *reads, _settle)


def respond(work: Work) -> None:
    """Act on what is stored. It comes after the work, which may have pushed or published."""
    with reading(work.service.database) as session:
        threads, approval = threads_of(session, work.id), last_approval(session, work.id)
    if not threads:
        return
    _settle(work)
    renew_offer(work.service.database, work.id, work.section)
    poll = timedelta(seconds=work.service.configuration.service.poll_seconds)
    times = [now() if thread.has_news else thread.read_at for thread in threads]
    for time in filter(None, [*times, approval.look_at if approval else None]):
        # What is overdue has just failed, or is new, and must not make us spin.
        work.look_again_in((time - now() if time > now() else poll).total_seconds())
    if _may_write(work):
        _do_each(work, retract, tell_draft, _act_on_ci)


def _do_each(work: Work, *steps: Callable[[Work], None]) -> None:
    """Trouble with one thread must not hide what happens in another. It is raised at the end."""
    errors = []
    for step in steps:
        try:
            step(work)
        except (RateLimitError, BadTokenError):
            raise
        except TriageError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _settle(work: Work) -> None:
    with reading(work.service.database) as session:
        if not (last_approval(session, work.id) or last_landing(session, work.id)):
            return
    with work.service.database.begin() as session:
        settle_landing(session, work.id)
        settle_approval(session, work.id)


def _act_on_ci(work: Work) -> None:
    if work.row().stage in REVIEWED:
        act_on_ci(work)


def _may_write(work: Work) -> bool:
    with reading(work.service.database) as session:
        return bool(work.review_repo) and not is_paused(session, work.id)


def _read(work: Work, thread: ThreadRow) -> None:
    # News that comes while we read must not be lost, nor this news if we are cut off.
    with work.service.database.begin() as session:
        stored = session.get_one(ThreadRow, thread.id)
        stored.has_news, stored.read_at = False, now()
    github = work.service.github()
    pull = None if thread.role == Role.TRACKING else read_afresh(github, thread)
    if pull is None:
        _store(work, github, thread, None, is_open=_issue_is_open(github, thread))
    else:
        _store(work, github, thread, pull, is_open=pull.state == "open")
    row = work.row()
    is_live = row.purpose == "investigate" and row.stage in REVIEWED
    if pull and pull.state == "open" and is_live:
        if thread.role == Role.UPSTREAM and _may_write(work):
            bring_to_draft(work, pull)
        read_ci(work, thread, pull)
    poll = timedelta(seconds=work.service.configuration.service.poll_seconds)
    soon = min(SOON, POLLS_TO_A_LOOK * poll)
    with work.service.database.begin() as session:
        stored = session.get_one(ThreadRow, thread.id)
        pause = _pause(session, stored, work.section.upstream)
        if pull and stored.is_open and is_live:
            pause = min(pause or SELDOM, soon if _awaits_ci(session, stored) else SELDOM)
        stored.read_at = now() + pause if pause else None


def _issue_is_open(github: GitHub, thread: ThreadRow) -> bool:
    try:
        return bool(read_issue(github, thread.repository, thread.number)["state"] == "open")
    except GoneError as error:
        # "Not found" may only mean that the token has lost sight of it.
        if error.reason != "deleted":
            raise
        return False


def _store(
    work: Work, github: GitHub, thread: ThreadRow, pull: PullState | None, *, is_open: bool
) -> None:
    changed, is_ours = is_open != thread.is_open, work.row().purpose == "investigate"
    with reading(work.service.database) as session:
        landed_before = _landing_of(session, thread) is not None
    # In a fork, even a merge puts nothing on the project's main.
    at_home = thread.repository == (work.request().repository or "").lower()
    can_land = is_ours and at_home and pull is not None and (landed_before or not pull.draft)
    found = []
    if pull and can_land and (landed_before or not is_open):
        fresh = thread.has_news or changed or thread.undecided_since is not None
        found = arrivals_of(work, pull, fresh=fresh)
    actor = "unknown"
    if is_ours and (changed or thread.undecided_since):
        kind = "reopened" if is_open else "closed"
        actor = last_actor(github, thread.repository, thread.number, kind) or actor
    with work.service.database.begin() as session:
        stored = session.get_one(ThreadRow, thread.id)
        stored.head = pull.head_sha if pull else None
        if changed:
            stored.is_open, stored.undecided_since = is_open, None if is_open else now()
        record_arrivals(session, stored, found)
        landing = _landing_of(session, stored)
        if not is_ours or (landing and not _closed_after_revert(landing, pull)):
            stored.undecided_since = None
        # A merge bot may close it before its commit can be seen.
        patience = timedelta(minutes=work.section.upstream.landing_minutes if can_land else 0)
        if stored.undecided_since and now() - stored.undecided_since >= patience:
            stored.undecided_since = None
            closes.closed(session, stored, actor)
        if is_ours and changed and is_open:
            closes.reopened(session, stored, actor)


def _landing_of(session: Session, thread: ThreadRow) -> LandingRow | None:
    landing = last_landing(session, thread.investigation_id)
    return landing if landing and landing.thread_id == thread.id else None


def _closed_after_revert(landing: LandingRow, pull: PullState | None) -> bool:
    closed_at: datetime | None = pull.closed_at if pull and not pull.merged else None
    return bool(closed_at and landing.reverted_at and closed_at > landing.reverted_at)


def _pause(session: Session, thread: ThreadRow, settings: UpstreamSettings) -> timedelta | None:
    """Until main should be looked at again for this thread."""
    if thread.undecided_since:
        return SOON
    landing = _landing_of(session, thread)
    since = landing and (landing.reverted_at or landing.landed_at)
    return SELDOM if since and now() - since < timedelta(days=settings.watch_days) else None


def _awaits_ci(session: Session, thread: ThreadRow) -> bool:
    state = session.get(CiRow, thread.id)
    return state is not None and now() - state.since < (CI_ENDS if state.pending else CI_STARTS)

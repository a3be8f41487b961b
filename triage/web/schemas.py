"""The API's bodies, where they are not simply a view."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from triage.analysis.gate.checks import Waiver
from triage.ingest.logs.model import Numbers
from triage.store.queries.overview import Totals
from triage.web.views.detail import SharedDetail
from triage.web.views.freshness import Freshness
from triage.web.views.overview import Attention

Markdown = Annotated[str, Field(description="Markdown")]


@dataclass(frozen=True)
class OverviewJson:
    attention: list[Attention]
    totals: Totals
    freshness: Freshness


@dataclass(frozen=True)
class FailureJson:
    test: str | None
    kind: str | None
    exception: str | None
    message: str | None
    file: str | None
    line: int | None
    statement: str | None
    flaky: bool
    log_line: int | None
    assertion: dict[str, int] | None
    numbers: Numbers
    signature: str | None
    passed_in_new_process: bool
    subject: str | None
    repro: str | None
    other_faults: list[str]
    member: str | None


@dataclass(frozen=True)
class RateJson:
    failed: int
    runs: int
    interval: tuple[float, float]


@dataclass(frozen=True)
class CauseJson:
    kind: str
    trigger: str | None
    polluters: list[str]
    prerequisites: list[str]
    variables: list[str]
    options: list[str]
    commit: str | None
    leaked: list[str]
    rate: RateJson


@dataclass(frozen=True)
class MoveJson:
    at: datetime
    start: Annotated[str | None, Field(alias="from")]
    to: str
    actor: str
    reason: str


@dataclass(frozen=True)
class IterationJson:
    number: int
    actor: str
    kind: str
    asked: str
    commit_before: str | None
    commit_after: str | None
    runs: int
    verdict: str | None
    reply: Markdown | None
    started_at: datetime
    finished_at: datetime | None


@dataclass(frozen=True)
class FindingJson:
    """`raised_in` and `settled_in` are the numbers of iterations."""

    author: str
    kind: str
    text: str
    url: str | None
    state: str
    reason: str | None
    proof_url: str | None
    resolved_by: str | None
    raised_in: int | None
    settled_in: int | None


@dataclass(frozen=True)
class PageJson(SharedDetail):
    id: int
    machines_report: Markdown
    landing_report: Markdown


@dataclass(frozen=True)
class InvestigationJson(PageJson):
    """The fields of `triage show --json`, and what its page shows besides."""

    test: str | None
    tests: list[str | None]
    stage: str
    outcome: str | None
    failure: FailureJson | None
    cause: CauseJson | None
    patch: str | None
    skip: str | None
    waivers: list[Waiver]
    runs: int
    runner_seconds: float
    report: Markdown
    uncommitted: list[str]
    pull_request: str | None
    others: list[Any]
    history: list[MoveJson]
    iterations: list[IterationJson]
    findings: list[FindingJson]


@dataclass(frozen=True)
class CheckJson:
    name: str
    passed: bool | None
    detail: str


@dataclass(frozen=True)
class VerificationJson(PageJson):
    """The review of someone's patch."""

    accepted: bool
    checks: list[CheckJson]
    remarks: list[str]
    uncommitted: list[str]


@dataclass(frozen=True)
class NewCommandJson:
    command: Annotated[str, Field(examples=["pause"])]
    text: str = ""
    seen: Annotated[str, Field(description="For `lgtm`: the investigation's `offer.seen`")] = ""


@dataclass(frozen=True)
class NewInvestigationJson:
    issue: Annotated[str, Field(description="A URL, or OWNER/REPO#N")]


@dataclass(frozen=True)
class StartedJson:
    investigations: list[int]


@dataclass(frozen=True)
class ReleaseJson:
    repository: str


@dataclass(frozen=True)
class ReleasedJson:
    tests: int


@dataclass(frozen=True)
class ProblemJson:
    title: str
    detail: str

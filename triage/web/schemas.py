"""The API's bodies, where they are not simply a view."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from triage.logs.model import Numbers
from triage.proof.checks import Waiver
from triage.web.views.detail import Particulars
from triage.web.views.freshness import Freshness
from triage.web.views.overview import Attention, Totals

Markdown = Annotated[str, Field(description="Markdown")]


@dataclass(frozen=True)
class Overview:
    attention: list[Attention]
    totals: Totals
    freshness: Freshness


@dataclass(frozen=True)
class Failure:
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
class Rate:
    failed: int
    runs: int
    interval: tuple[float, float]


@dataclass(frozen=True)
class Cause:
    kind: str
    trigger: str | None
    polluters: list[str]
    prerequisites: list[str]
    variables: list[str]
    options: list[str]
    commit: str | None
    leaked: list[str]
    rate: Rate


@dataclass(frozen=True)
class Move:
    at: datetime
    start: Annotated[str | None, Field(alias="from")]
    to: str
    actor: str
    reason: str


@dataclass(frozen=True)
class Iteration:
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
class Finding:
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
class Page(Particulars):
    id: int
    machines_report: Markdown
    landing_report: Markdown


@dataclass(frozen=True)
class Investigation(Page):
    """The fields of `triage show --json`, and what its page shows besides."""

    test: str | None
    tests: list[str | None]
    stage: str
    outcome: str | None
    failure: Failure | None
    cause: Cause | None
    patch: str | None
    skip: str | None
    waivers: list[Waiver]
    runs: int
    runner_seconds: float
    report: Markdown
    uncommitted: list[str]
    pull_request: str | None
    others: list[Any]
    history: list[Move]
    iterations: list[Iteration]
    findings: list[Finding]


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None
    detail: str


@dataclass(frozen=True)
class Verification(Page):
    """The review of someone's patch."""

    accepted: bool
    checks: list[Check]
    remarks: list[str]
    uncommitted: list[str]


@dataclass(frozen=True)
class NewCommand:
    command: Annotated[str, Field(examples=["pause"])]
    text: str = ""
    seen: Annotated[str, Field(description="For `lgtm`: the investigation's `offer.seen`")] = ""


@dataclass(frozen=True)
class NewInvestigation:
    issue: Annotated[str, Field(description="A URL, or OWNER/REPO#N")]


@dataclass(frozen=True)
class Started:
    investigations: list[int]


@dataclass(frozen=True)
class Release:
    repository: str


@dataclass(frozen=True)
class Released:
    tests: int


@dataclass(frozen=True)
class Problem:
    title: str
    detail: str

"""Answer a reviewer's question from the record, or not at all.

A topic takes a question only if it knows every word of it. "How often does it fail?" has an
answer; "How often does it fail on ROCm?" has none, and the first one's would mislead.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from triage.analysis.causes.table import definition_of
from triage.analysis.causes.wording import commit_of
from triage.analysis.gate.before_after import FAILED_BEFORE, PASSES_AFTER
from triage.analysis.gate.mutation.check import CAN_STILL_FAIL
from triage.analysis.gate.neighbours import NEIGHBOURS
from triage.analysis.gate.static.weakening import WEAKENS_NOTHING
from triage.base.document import Block, Paragraph, code
from triage.base.pytest_ids import name_in
from triage.reports import causes, machines, tables
from triage.reports.iterations import excerpt
from triage.reports.report import failure_place, patch_tried_on, reproducing
from triage.store.queries.investigations import Investigation

NO_RECORD = "Nothing on record answers it, so it is left for a person."
_COMMON = (
    "a an the this that it its it's is was are were be does did do has have had to of so and "
    "you we i me us test here exactly actually really just please tell explain could can "
    "fail fails failed failing failure what what's which"
)
# These may be about a red job on the pull request, and not the failure that disabled the test.
_OF_THE_PRESENT = re.compile(
    r"^(?!.*\b(?:did|was|were|had|failed|flaky|originally)\b)"
    r"(?=.*\b(?:fail\w*|error|traceback|assert\w*)\b).*\b(?:ci|failing)\b"
)
_Answerer = Callable[[Investigation], Sequence[Block]]


def _assertion(investigation: Investigation) -> Sequence[Block]:
    facts = investigation.facts
    if not (facts.sighting and facts.sighting.site):
        return ()
    blocks = [failure_place(facts, facts.sighting)]
    unknown = Paragraph("CI left no traceback, so what failed there is unknown.")
    return blocks if facts.sighting.from_ci else [*blocks, unknown]


def _cause(investigation: Investigation) -> Sequence[Block]:
    cause = investigation.facts.cause
    if cause is None or not cause.is_explained:
        return ()
    tallies = filter(None, (cause.failing, cause.pinned, cause.control))
    return [
        Paragraph(causes.explanation(cause), f"Cause: {definition_of(cause).wording.name}."),
        tables.record_grid(tallies, investigation),
    ]


def _cause_in_ci(investigation: Investigation) -> Sequence[Block]:
    observed = investigation.facts.sighting
    blocks = _cause(investigation) if observed and observed.from_ci else ()
    return blocks and [*blocks, Paragraph("That is from runs here which failed as CI's log shows.")]


def _polluter(investigation: Investigation) -> Sequence[Block]:
    cause = investigation.facts.cause
    return _cause(investigation) if cause and cause.polluters else ()


def _leak(investigation: Investigation) -> Sequence[Block]:
    cause = investigation.facts.cause
    return _cause(investigation) if cause and cause.confirmed_leaks else ()


def _culprit(investigation: Investigation) -> Sequence[Block]:
    cause = investigation.facts.cause
    if not (cause and cause.culprit and cause.turn) or investigation.facts.fixed_since:
        return ()
    tallies = cause.turn.tallies + (cause.split.tallies if cause.split else ())
    grid = tables.record_grid(tallies, investigation)
    return [Paragraph(f"It began to fail at {commit_of(cause)}."), grid]


def _rate(investigation: Investigation) -> Sequence[Block]:
    cause, current = investigation.facts.cause, patch_tried_on(investigation)
    if cause is None:
        return ()
    judgement = current.judgement if current else None
    before = (judgement and judgement.before) or cause.failing
    tallies = filter(None, (before, cause.control, judgement.after if judgement else None))
    grid = tables.record_grid(tallies, investigation)
    return [Paragraph("In the runs here; its rate in CI is not on record."), grid]


def _machine(investigation: Investigation) -> Sequence[Block]:
    return machines.comparison(investigation.facts) if investigation.facts.reproduction else ()


def _ci_machine(investigation: Investigation) -> Sequence[Block]:
    ci = investigation.facts.request.evidence.environment
    return machines.comparison(investigation.facts) if ci.runner or ci.device else ()


def _ruled_out(investigation: Investigation) -> Sequence[Block]:
    cause = investigation.facts.cause
    if not (cause and cause.ruled_out):
        return ()
    grid = tables.record_grid(cause.ruled_out, investigation)
    return [Paragraph("None of these turned the failure off."), grid]


def _tried(investigation: Investigation) -> Sequence[Block]:
    return [tables.every_run_grid(investigation)] if investigation.made else ()


def _command(investigation: Investigation) -> Sequence[Block]:
    cause = investigation.facts.cause
    return list(reproducing(investigation, cause)) if cause else ()


def _checks(*names: str) -> _Answerer:
    def answer(investigation: Investigation) -> Sequence[Block]:
        judgement = investigation.fix.judgement if investigation.fix else None
        made = {c.name: c for c in judgement.checks if c.passed} if judgement else {}
        if not made.keys() >= set(names):
            return ()
        evidence = {name: tables.evidence_of(made[name], investigation.run_ids) for name in names}
        return [Paragraph(evidence[name], f"The gate's check {name!r}:") for name in names]

    return answer


@dataclass(frozen=True)
class _Topic:
    """One kind of question: a pattern for it, and the function that answers it."""

    asks: str
    # The words that it knows, besides the common ones.
    words: str
    answer: _Answerer


_PATCH = "patch change fix pr with after"
_TOPICS = (
    _Topic(
        r"\b(which|what)\b.*\b(assert\w*|line|statement|error|traceback)\b|^where d\w+ .*fail",
        "assert asserts assertion assertions line statement error message traceback where in ci "
        "on one originally first second third two three four or hit see",
        _assertion,
    ),
    _Topic(
        r"^why\b.*\b(fail\w*|flaky)$|\b(the|root|its) cause\b|^what (cause[sd]|has caused)\b",
        "why flaky root cause causes caused",
        _cause,
    ),
    _Topic(r"^why\b.*\b(fail\w*|flaky) in ci$", "why flaky in ci", _cause_in_ci),
    _Topic(r"^(which|what)\b.*\bpollut", "pollutes polluter polluting other earlier", _polluter),
    _Topic(r"^(which|what)\b.*\bleak", "leak leaks leaked leaking state gets being", _leak),
    _Topic(
        r"^(which|what) (commit|change) (broke|caused|introduced)|^when did\b.*\b(start|break)",
        "commit change broke break caused introduced when start",
        _culprit,
    ),
    _Topic(
        r"\bhow (often|flaky)\b|\bfailure rate\b",
        f"how often flaky rate locally without before {_PATCH}",
        _rate,
    ),
    _Topic(
        r"^(which|what)\b.*\b(machine|hardware|gpu|device|runner)\b.*\b(you|run|tested)\b",
        "machine hardware gpu device runner run tested reproduce reproduced use on",
        _machine,
    ),
    _Topic(
        r"^(which|what)\b.*\b(machine|hardware|runner)\b.*\bci\b",
        "machine hardware runner ci run use on in",
        _ci_machine,
    ),
    _Topic(r"^what\b.*\bruled? out\b", "rule ruled out else other causes been", _ruled_out),
    _Topic(r"^what\b.*\b(try|tried)\b", "try tried else been", _tried),
    _Topic(r"^how\b.*\brepro(duce)?\b", "how repro reproduce locally", _command),
    _Topic(
        r"^(can|could|does|will|would)\b.*\bstill (fail|catch|detect|guard)",
        f"will would still catch detect guard anything real bug bugs regressions {_PATCH}",
        _checks(CAN_STILL_FAIL, PASSES_AFTER),
    ),
    _Topic(
        r"^(does|did|is)\b.*\b(weaken\w*|loosen\w*|weaker)\b",
        f"weaken weakened weaker loosen loosened anything any assertion now {_PATCH}",
        _checks(WEAKENS_NOTHING, CAN_STILL_FAIL),
    ),
    _Topic(
        r"^(does|did)\b.*\bbreak\b",
        f"break other any anything else tests {_PATCH}",
        _checks(NEIGHBOURS),
    ),
    _Topic(
        r"^how do (you|we) know\b.*\b(fixes|fixed|works)|^does\b.*\b(fix (it|the test)|pass)\b",
        f"how know fixes fixed works pass now {_PATCH}",
        _checks(FAILED_BEFORE, PASSES_AFTER),
    ),
)


def answer_to(question: str, investigation: Investigation) -> Sequence[Block]:
    """Return the answer to a question, or nothing if no record answers it."""
    name = name_in(investigation.facts.test_name or "").lower()
    words = re.findall(r"[\w']+", question.lower().replace("\u2019", "'"))
    words = ["test" if word == name else word for word in words]
    text = re.sub(r"^(?:(?:can|could) you (?:explain|tell \w+)|so|and|just) ", "", " ".join(words))
    for topic in () if _OF_THE_PRESENT.match(text) else _TOPICS:
        known = {*_COMMON.split(), *topic.words.split()}
        if re.search(topic.asks, text) and known.issuperset(words):
            blocks = topic.answer(investigation)
            several = blocks and len(investigation.parts) > 1
            return [Paragraph(f"For {code(name)}:"), *blocks] if several else blocks
    return ()


def reply_to(answered: Sequence[tuple[str, Sequence[Block]]]) -> list[Block]:
    """Return a reply that quotes each question above its answer."""
    blocks: list[Block] = []
    for question, answer in answered:
        blocks += [Paragraph("" if answer else NO_RECORD, excerpt(question)), *answer]
    return blocks

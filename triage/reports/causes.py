"""Say what the experiments showed, and no more."""

from collections.abc import Callable, Iterator

from triage.analysis.diagnosis.cause import Cause, CauseKind
from triage.analysis.jobs.arms import Tally
from triage.analysis.jobs.statistics import rate_interval
from triage.analysis.repair.recipes import waits_for_acceptance
from triage.base.document import code, listed, ticked
from triage.base.text import count, short_name

NAMES: dict[CauseKind, str] = {
    "stale-cache": "a stale cache",
    "order-dependence": "test order",
    "randomness": "unseeded randomness",
    "hash-order": "hash or listing order",
    "timing": "timing",
    "resource": "a resource",
    "environment": "the environment",
    "tolerance": "a tolerance below rounding error",
    "outdated-expectation": "an outdated expectation",
    "regression": "a regression",
    "unknown": "not found",
}


def percent(rate: float) -> str:
    return f"{rate:.0%}" if rate >= 0.0995 or rate == 0 else f"{100 * rate:.2g}%"


def rate_of(tally: Tally) -> str:
    runs = len(tally.runs)
    low, high = rate_interval(tally.failed, runs)
    return f"{percent(tally.failed / runs)} ({percent(low)} to {percent(high)})"


def _tests(tests: tuple[str, ...]) -> str:
    return listed(code(short_name(test)) for test in tests)


def _contrast(cause: Cause) -> str:
    assert cause.control is not None
    other = "passes" if cause.control.always_passed else "fails less often"
    return f"It fails {cause.failing.arm.label}, and {other} {cause.control.arm.label}."


def _order(cause: Cause) -> str:
    conditions = cause.failing.arm.conditions
    if cause.prerequisites:
        return f"It fails alone, and passes after {_tests(cause.prerequisites)}."
    if not conditions.before:
        return f"It passes alone, and fails once {_tests(cause.polluters)} has been imported."
    own = conditions.before == (conditions.target,)
    earlier = "its own first run in the same process" if own else _tests(cause.polluters)
    together = " together" * (len(cause.polluters) > 1)
    text = f"It passes alone, and fails after {earlier}{together}."
    if cause.leaks and cause.leaks.confirmed and cause.leaks.items:
        leaked = listed(dict.fromkeys(ticked(leak.description) for leak in cause.leaks.items))
        text += f" What is left behind: {leaked}. With that undone, the test passes."
    return text


def _cache(cause: Cause) -> str:
    text = "It passes with a cold cache, and fails when an earlier run's files are still there"
    places = listed(map(code, cause.cache_places))
    return text + (f", in {places}." if places else ".")


def _seeded(cause: Cause) -> str:
    assert cause.pinned is not None and cause.control is not None
    bad, good = cause.pinned.arm.conditions, cause.control.arm.conditions
    if cause.kind == "randomness":
        drawn = listed(map(code, cause.random_sources)) or "a random generator"
        return (
            f"It draws from {drawn} without a seed. "
            f"With seed {bad.seed} it fails every time, and with seed {good.seed} it passes."
        )
    if bad.hash_seed == good.hash_seed:
        return "It passes or fails with the order in which a folder lists its files."
    failing, passing = (code(f"PYTHONHASHSEED={side.hash_seed}") for side in (bad, good))
    return f"With {failing} it fails every time, and with {passing} it passes."


def _resource(cause: Cause) -> str:
    peaks = [f"{cause.peak_memory_mib:,} MiB of host memory"] if cause.peak_memory_mib else []
    peaks += [f"{cause.peak_device_mib:,} MiB on the device"] if cause.peak_device_mib else []
    text = _contrast(cause) if cause.control else "It runs out of memory."
    return text + (f" Its peak was {listed(peaks)}." if peaks else "")


def _tolerance(cause: Cause) -> str:
    return cause.rounding.sentence if cause.rounding else ""


def _expectation(cause: Cause) -> str:
    return cause.refresh.sentence if cause.refresh else ""


def _unexplained(cause: Cause) -> str:
    if cause.again and cause.stopped:
        return (
            f"It failed {cause.failing.failed} of {count(len(cause.failing.runs), 'run')}, and "
            f"then none of {len(cause.again.runs)} under the same conditions. So it stopped by "
            "itself, and the passes say nothing of a cause or a commit."
        )
    how = "every time" if cause.failing.always_failed else "some of the time"
    return f"It fails {how} when run {cause.failing.arm.label}. {_tolerance(cause)}".strip()


_SENTENCES: dict[CauseKind, Callable[[Cause], str]] = {
    "stale-cache": _cache,
    "order-dependence": _order,
    "randomness": _seeded,
    "hash-order": _seeded,
    "timing": _contrast,
    "resource": _resource,
    "environment": _contrast,
    "tolerance": _tolerance,
    "outdated-expectation": _expectation,
    "regression": _unexplained,
    "unknown": _unexplained,
}


def commit_of(cause: Cause) -> str:
    assert cause.culprit is not None
    return f"{code(cause.culprit.commit[:10])} ({code(cause.culprit.subject[:100])})"


def explanation(cause: Cause) -> str:
    shown_by = cause.trigger or cause.kind
    sentences = [ticked(_SENTENCES[shown_by](cause.as_intended()))]
    if cause.variables and shown_by not in ("environment", "resource"):
        sentences.append(f"It also takes {listed(map(code, cause.variables))} to make it fail.")
    if cause.options and (cause.variables or shown_by != "environment"):
        sentences.append(f"It also takes {listed(map(code, cause.options))} to make it fail.")
    return " ".join(filter(None, (*sentences, history_of(cause), _halves(cause))))


def _halves(cause: Cause) -> str | None:
    if cause.split is None or not (cause.culprit or cause.suspects_product):
        return None
    change = "That commit" if cause.culprit else "The range of commits in which it began to fail"
    if not cause.split.tallies and cause.split.blamed == "unclear":
        return "It is too rare to tell whether a change to the product turned it on."
    if not cause.split.tallies:
        return f"{change} changes the product and no test."
    if cause.split.blamed != "unclear" and not any(t.failed for t in cause.split.tallies):
        leaker = "the product" if cause.split.blamed == "product" else "a test"
        leak = f" It is {leaker} that leaves the state behind." * bool(cause.polluters)
        return f"{change} changes both the product and tests, and it takes both to fail.{leak}"
    finding = {
        "product": "the product's half turns the failure on",
        "tests": "the failure comes with the tests' half",
        "unclear": "neither half runs without the other, so either may be at fault",
    }[cause.split.blamed]
    return f"{change} changes both the product and tests; {finding}."


def history_of(cause: Cause) -> str | None:
    if cause.culprit and cause.turn and cause.turn.gap == "never-differed":
        return (
            f"It has failed since {commit_of(cause)} added it, and passes on the earlier product."
        )
    if cause.culprit:
        return f"It began to fail at {commit_of(cause)}; it passes at the parent."
    if cause.turn and cause.turn.gap == "never-differed" and cause.turn.oldest:
        oldest = code(cause.turn.oldest[:10])
        return f"It has failed so since {oldest}, the first commit here with the test."
    return None


def open_questions(cause: Cause, fixed: bool) -> Iterator[str]:
    """`fixed` says that the commit looked for is the one that mended it."""
    if cause.polluters and not (cause.leaks and cause.leaks.confirmed):
        suspects = (
            listed(ticked(leak.description) for leak in cause.leaks.items) if cause.leaks else ""
        )
        yield "What exactly is left behind." + (f" Seen to change: {suspects}." if suspects else "")
    yield from doubts_of_history(cause, fixed)


def doubts_of_history(cause: Cause, fixed: bool) -> Iterator[str]:
    turn, verb = cause.turn, "fixed" if fixed else "broke"
    if cause.stopped:
        yield "What made it fail for a time: perhaps a service, the clock or a dependency."
    elif turn is None:
        yield f"Which commit {verb} it: the failure does not repeat often enough to bisect."
    elif turn.gap and turn.gap != "never-differed":
        why = {
            "cannot-run": "at older commits the test cannot run, or fails in another way",
            "unconfirmed": "the bisection's answer did not hold when it was checked",
            "other-build": "the build that the runs imported does not follow the commits",
            "out-of-time": "the bisection used up its share of the runner time",
        }[turn.gap]
        suspects = listed(code(commit[:10]) for commit in turn.candidates)
        left = f" It is down to {count(len(turn.candidates), 'commit')}: {suspects}."
        yield f"Which commit {verb} it: {why}." + left * (
            bool(suspects) and turn.gap != "unconfirmed"
        )


def next_step(cause: Cause) -> str:
    if cause.refresh and cause.refresh.held:
        return f"A maintainer has to accept the new value: {ticked(cause.refresh.held)}"
    if cause.stopped:
        return "Look for what changed outside the repository, or investigate when it fails again."
    if cause.kind == "regression" or cause.suspects_product:
        change = commit_of(cause) if cause.culprit else "the change to the product"
        step = f"Fix or revert {change}." if cause.kind == "regression" else f"Review {change}."
        accept = f" If the new behaviour is intended, {code('/agent accept')} changes the test."
        return f"{step} The test is left as it is." + accept * waits_for_acceptance(cause)
    if cause.prerequisites:
        return "Give the test the set-up that it now gets from the earlier one."
    return {
        "order-dependence": "Make the earlier test restore what it changes.",
        "timing": "Make the test wait for the event that it needs, or guard the shared state.",
        "environment": "Decide whether the code or the test is wrong under those conditions.",
    }.get(cause.kind, "Start from the command below.")

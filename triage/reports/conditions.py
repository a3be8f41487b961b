"""Notes on how the runs were made: CI's options and commit, and the limits that a run met."""

from collections.abc import Iterator

from triage.analysis.facts.results import Facts
from triage.analysis.jobs.limits import limits_met
from triage.base.document import code, listed


def notes_on_conditions(facts: Facts) -> Iterator[str]:
    for met in limits_met(facts.tried):
        yield f"A run {met}. It counts as neither a pass nor a failure."
    if facts.reproduction and facts.reproduction.ci_commit_refused:
        yield (
            "Nothing was run at CI's own commit, which is not on main and so needs a sandbox, "
            "or `sandbox.allow_unsandboxed = true`."
        )
    if target := facts.target:
        groups = {
            "replayed": target.plain.options,
            "left out": target.options_left_out,
            "left out, as the tests cannot be collected here with them": target.options_unusable,
        }
        for fate, options in groups.items():
            if options:
                yield f"CI's options {fate}: {listed(map(code, options), 20)}."

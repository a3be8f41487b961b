"""Report what a sweep found and decided, for a person and as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from triage.base.document import Block, Bullets, Grid, Paragraph, code, listed, ticked
from triage.base.text import count
from triage.service.sweeps.plan import SweepCandidate
from triage.service.sweeps.sweeper import Sweep
from triage.store.tables.sweeps import DisabledRow

MOST_SHOWN = 10


def sweep_report(sweep: Sweep) -> list[Block]:
    plan, would = sweep.plan, sweep.dry_run
    blocks: list[Block] = [Paragraph(_found(sweep), f"{sweep.repository}:")]
    if gaps := tuple(_gaps(sweep)):
        blocks.append(Bullets(gaps))
    if plan.starts:
        lead = f"{'Would start' if would else 'Started'} {len(plan.starts):,}."
        blocks += [Paragraph("", lead), _ranking(plan.starts, len(plan.starts))]
    else:
        blocks.append(Paragraph("", "Nothing would start." if would else "Nothing started."))
    if plan.stop_plan.stops:
        stops = (f"Investigation {end.investigation}: {end.reason}" for end in plan.stop_plan.stops)
        blocks += [Paragraph("", "Would stop:" if would else "Stopped:"), Bullets(tuple(stops))]
    if plan.recurrences:
        again = (
            f"Investigation {each.investigation}: {code(each.row.test)}, by issue {each.row.number}"
            for each in plan.recurrences
        )
        blocks += [Paragraph("", "Disabled again after a fix landed:"), Bullets(tuple(again))]
    if plan.waiting:
        blocks += [Paragraph("", f"{count(len(plan.waiting), 'test')} in the backlog.")]
        blocks += [Bullets(tuple(_waits(plan.waiting))), _ranking(plan.waiting, MOST_SHOWN)]
    if plan.held:
        issues = count(len({each.row.number for each in plan.held}), "new issue")
        command = code(f"triage sweep {sweep.repository} --approve")
        text = f"{issues} came at once, which is more than {code('sweep.batch')} allows."
        blocks.append(Paragraph(text, f"{count(len(plan.held), 'test')} held for a person."))
        blocks.append(_ranking(plan.held, MOST_SHOWN))
        blocks.append(Paragraph(f"To let them start, within the limits: {command}"))
    return blocks


def _found(sweep: Sweep) -> str:
    rows = sweep.disabled
    issues = count(len({row.number for row in rows}), "issue")
    skipped = sum(row.skip is not None for row in rows)
    taken = sum(row.investigation_id is not None for row in rows)
    parts = [f"{count(len(rows), 'test')} disabled by {issues}"]
    parts += [f"{skipped:,} by a skip in the source"] * bool(skipped)
    parts += [f"{taken:,} with an investigation"] * bool(taken)
    changes = f"{len(sweep.added):,} newly disabled, {len(sweep.ended):,} enabled"
    return f"{', '.join(parts)}. Since the last look: {changes}."


def _gaps(sweep: Sweep) -> Iterator[str]:
    """Yield a sentence for each thing that the sweep could not read or had to pass over."""
    if not sweep.discovery.complete:
        yield "GitHub's search was cut short, so there may be more. The next sweep searches again."
    if sweep.discovery.unread:
        yield f"Left for the next sweep: {count(sweep.discovery.unread, 'issue')} that skips cite."
    if sweep.passed_over:
        numbers, issues = listed(map(str, sweep.passed_over)), len(sweep.passed_over)
        yield f"Passed over for naming no test: {count(issues, 'issue')} ({numbers})."
    if sweep.skips_passed_over:
        places = listed(map(code, sweep.skips_passed_over), 4)
        skips = count(len(sweep.skips_passed_over), "skip")
        yield f"Passed over, since the test or the issue cannot be told: {skips} ({places})."


def _waits(candidates: Sequence[SweepCandidate]) -> Iterator[str]:
    """Yield the commonest reasons for which candidates wait."""
    by_reason = defaultdict(list)
    for candidate in candidates:
        by_reason[candidate.waits or ""].append(candidate)
    commonest = sorted(by_reason.items(), key=lambda pair: -len(pair[1]))
    for reason, own in commonest[:MOST_SHOWN]:
        who = f"Issue {own[0].row.number} waits" if len(own) == 1 else f"{len(own):,} wait"
        yield f"{who}: {ticked(reason)}."
    if rest := sum(len(own) for _, own in commonest[MOST_SHOWN:]):
        yield f"{code('--json')} has the reasons of {rest:,} more."


def _ranking(candidates: Sequence[SweepCandidate], most: int) -> Grid:
    def cells(each: SweepCandidate) -> tuple[str, ...]:
        name = ".".join(filter(None, (each.test.suite, each.test.name)))
        notable = [each.reason] * bool(each.again) + ["skipped in source"] * bool(each.row.skip)
        why = ", ".join([*notable, *each.score.reasons])
        return str(each.row.number), code(name), str(each.score.points), why

    rest = [("", f"{len(candidates) - most:,} more", "", "")] * (len(candidates) > most)
    return Grid(("Issue", "Test", "Value", "Why"), (*map(cells, candidates[:most]), *rest))


def not_served(repository: str) -> Paragraph:
    """Return the warning for a repository that triage.toml does not list."""
    section = code(f'[repositories."{repository}"]')
    return Paragraph(f"The service will not sweep it by itself until triage.toml has {section}.")


def next_step(dry_run: bool, serving: bool, has_work: bool) -> list[Block]:
    """Return the closing paragraph, which says who will do the queued work."""
    if dry_run:
        return [Paragraph("This was a dry run, and nothing was written.")]
    if not has_work:
        return []
    if serving:
        return [Paragraph(f"The running service takes it from here; see {code('triage list')}.")]
    ways = f"Start {code('triage serve')}, or do it here with {code('triage sweep --run')}."
    return [Paragraph(ways, "The work is only queued, since no service is running here.")]


def sweep_json(sweep: Sweep) -> dict[str, Any]:
    plan = sweep.plan
    return {
        "repository": sweep.repository,
        "dry_run": sweep.dry_run,
        "complete": sweep.discovery.complete and not sweep.discovery.unread,
        "disabled": list(map(_test, sweep.disabled)),
        "enabled": list(map(_test, sweep.ended)),
        "passed_over": {"issues": sweep.passed_over, "skips": sweep.skips_passed_over},
        "started": list(map(_candidate, plan.starts)),
        "waiting": list(map(_candidate, plan.waiting)),
        "held": list(map(_candidate, plan.held)),
        "stopped": [
            {"investigation": each.investigation, "reason": each.reason}
            for each in plan.stop_plan.stops
        ],
        "did_not_hold": [each.investigation for each in plan.recurrences],
    }


def _test(row: DisabledRow) -> dict[str, Any]:
    return {
        "issue": row.number,
        "test": row.test,
        "platforms": list(filter(None, row.platforms.split(","))),
        "skip": row.skip,
        "since": row.disabled_at.isoformat(),
        "investigation": row.investigation_id,
    }


def _candidate(each: SweepCandidate) -> dict[str, Any]:
    value = {"value": each.score.points, "value_reasons": list(each.score.reasons)}
    return _test(each.row) | {"reason": each.reason, **value, "waits": each.waits}

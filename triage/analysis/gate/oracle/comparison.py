"""Find where the patched product differs from the last good commit, and if the patch is why."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from triage.analysis.diagnosis.cause import Culprit
from triage.analysis.gate.applied_patch import changed_spans
from triage.analysis.gate.oracle.partial_reverts import partial_reverts
from triage.analysis.gate.oracle.product_changes import same_code
from triage.analysis.gate.oracle.replayer import Replayer
from triage.analysis.gate.oracle.results import RAISED, CallResult, ReplayReport, recorded_input
from triage.base.file_roles import is_python
from triage.ingest.source.source_file import split_lines

MOST_PARTIAL_REVERTS = 12
MOST_DIFFERENCES = 40


@dataclass(frozen=True)
class ResultPoint:
    """One part of the result of one call, under one input."""

    input: str
    position: int
    part: str

    @property
    def is_recorded(self) -> bool:
        """Whether the input is the test's own, and not a variation."""
        return self.input == recorded_input(self.input)

    @property
    def recorded(self) -> "ResultPoint":
        """The same point under the test's own input."""
        return replace(self, input=recorded_input(self.input))

    def of(self, replay: ReplayReport) -> CallResult | None:
        return replay.at(self.input, self.position)

    def agree(self, one: ReplayReport, other: ReplayReport) -> bool:
        result = self.of(one)
        return result is not None and result.agrees(self.of(other), self.part)


def comparable_points(reference: ReplayReport, other: ReplayReport) -> Iterator[ResultPoint]:
    """Yield the points that both have, under inputs that are valid for the reference."""
    for name, replayed in reference.inputs.items():
        for position, result in replayed.results.items():
            own, theirs = reference.at(recorded_input(name), position), other.at(name, position)
            if own is None or theirs is None or result.raised not in (None, own.raised):
                break
            yield from (ResultPoint(name, position, part) for part in result.parts_with(theirs))


class ReplayComparison:
    """The replayed results with the patch, on main and at the last good commit."""

    def __init__(
        self, replayer: Replayer, culprit: Culprit, patched: ReplayReport, main: ReplayReport
    ) -> None:
        self.replayer, self.culprit, self.patched, self.main = replayer, culprit, patched, main
        self.change, self.scratch = replayer.change, replayer.change.case.scratch
        # The source before the culprit and after it.
        self.sources = (self.scratch.at(culprit.parent), self.scratch.at(culprit.commit))
        first = replayer.on(culprit.parent)
        second = replace(first, seed=first.seed + 1, hash_seed=first.hash_seed + 1, fresh=True)
        label = "nearby inputs, at the last good commit"
        self.good, again = replayer.replay(label, first, second)
        every = list(comparable_points(self.good, patched))
        # A result that varies under one input may repeat under another only by chance.
        self.unstable = {p.recorded for p in every if p.of(again) and not p.agree(self.good, again)}
        stable = [p for p in every if p.of(again) and p.recorded not in self.unstable]
        self.differences = [p for p in stable if not p.agree(self.good, patched)]
        self.fixed = [p for p in stable if p.agree(self.good, patched) and self._regressed(p)]
        self.nearby = {p.input for p in stable if p.part != RAISED or self._raises(p)}
        self.nearby -= {p.recorded.input for p in stable}

    def _regressed(self, point: ResultPoint) -> bool:
        return not point.agree(self.good, self.main)

    def _raises(self, point: ResultPoint) -> bool:
        result = point.of(self.good)
        return bool(result and result.raised)

    def counterexample(self) -> ResultPoint | None:
        """Return a difference that no later commit or other part of the culprit explains."""
        found = [point for point in self.differences if self._may_be_wrong(point)]
        if not found:
            return None
        names = list(dict.fromkeys(point.input for point in found))[:MOST_DIFFERENCES]
        found = [point for point in found if point.input in names]
        only = [name for name in names if name != recorded_input(name)]
        replayer, main = self.replayer, self.change.case.plain.commit
        (bad,) = replayer.replay(
            "the inputs that differ, at the culprit",
            replayer.on(self.culprit.commit, only=only, lines=True),
        )
        found = [p for p in found if p.agree(bad, self.main) or not (p.of(bad) or p.of(self.main))]
        if any(map(self._regressed, found)):
            written = self._lines_written()
            found = [p for p in found if not self._takes_another_branch(p, bad, written)]
            found = self._without_unrelated_changes(found, only)
        if not found:
            return None
        fresh = replace(replayer.on(main, self.change.patch, only=only), fresh=True)
        (again,) = replayer.replay("the inputs that differ, with the patch", fresh)
        confirmed = (p for p in found if p.of(again) and not p.agree(self.good, again))
        return min(confirmed, key=lambda point: point.part == RAISED, default=None)

    def _may_be_wrong(self, point: ResultPoint) -> bool:
        call = self.replayer.recording.sequences[int(point.recorded.input)][point.position]
        own = [p for p in self.differences if p.is_recorded and self._same_function(p, point)]
        if call.inner:
            # The patch may have changed what this function owes its callers, and them with it.
            if own or not any(self._same_function(p, point) for p in self.fixed):
                return False
        elif point.is_recorded:
            return self._is_third_value(point)
        elif any(p.part in (point.part, RAISED) for p in own):
            return False
        return not self._is_rejected(point)

    def _same_function(self, one: ResultPoint, other: ResultPoint) -> bool:
        sequences = self.replayer.recording.sequences
        a, b = (sequences[int(p.recorded.input)][p.position] for p in (one, other))
        return (a.module, a.name, a.inner) == (b.module, b.name, b.inner)

    def _is_third_value(self, point: ResultPoint) -> bool:
        """Return whether it is neither main's result nor the good one, even reordered."""
        good, patched = point.of(self.good), point.of(self.patched)
        if not (good and patched) or point.part == RAISED or point.agree(self.patched, self.main):
            return False
        old, new = good.values[point.part], patched.values[point.part]
        if isinstance(old, list) and isinstance(new, list):
            return self._regressed(point) and sorted(map(repr, old)) != sorted(map(repr, new))
        return self._regressed(point) and not isinstance(old, str)

    def _is_rejected(self, point: ResultPoint) -> bool:
        """Return whether the patch rejects the input with its own `raise` or `assert`."""
        result, own = point.of(self.patched), point.recorded.of(self.patched)
        if not (result and result.raised) or (own and own.raised):
            return False
        file, line = result.place
        if line not in self.change.new_lines.get(file, ()):
            return False
        text = split_lines(self.change.patched.read(file) or "")[line - 1]
        return text.lstrip().startswith(("raise ", "assert "))

    def _lines_written(self) -> dict[str, set[int]]:
        """Return the lines that the culprit added or changed, by file."""
        found = {}
        for file in filter(is_python, self._culprit_files()):
            texts = (source.read(file) or "" for source in self.sources)
            old, new = ([row.strip() for row in split_lines(text)] for text in texts)
            found[file] = {line for span in changed_spans(old, new) for line in span}
        return found

    def _takes_another_branch(
        self, point: ResultPoint, bad: ReplayReport, written: dict[str, set[int]]
    ) -> bool:
        """Return whether the input runs lines of the culprit that the test's inputs do not."""
        if point.input not in bad.inputs or not self._regressed(point):
            return False
        own = [each.lines for name, each in bad.inputs.items() if name == recorded_input(name)]
        return any(
            (lines & written.get(file, set())).difference(*(each.get(file, ()) for each in own))
            for file, lines in bad.inputs[point.input].lines.items()
        )

    def _culprit_files(self) -> list[str]:
        """Return the culprit's files that the test may depend on, the patched ones first."""
        used = self.replayer.recording.reached
        files = [file for file in self.culprit.files if self.change.is_product(file)]
        files.sort(key=lambda file: (file not in self.replayer.files, file not in used))
        return [file for file in files[:MOST_PARTIAL_REVERTS] if not same_code(file, *self.sources)]

    def _without_unrelated_changes(
        self, found: list[ResultPoint], only: list[str]
    ) -> list[ResultPoint]:
        """Drop the differences that remain when only the regression is reverted."""
        good, bad = self.sources
        own = [point for point in self.fixed if point.is_recorded]
        reverts = partial_reverts(good, bad, self._culprit_files())
        for files in islice(reverts, MOST_PARTIAL_REVERTS):
            if not any(map(self._regressed, found)):
                break
            patch = self.scratch.diff(bad, self.scratch.with_files(bad, files))
            conditions = self.replayer.on(self.culprit.commit, patch, only=only)
            (mixed,) = self.replayer.replay("with part of the culprit undone", conditions)
            if all(point.agree(self.good, mixed) for point in own):
                versions = [self.patched, self.main] if own else [self.patched]
                found = [
                    point
                    for point in found
                    if not (self._regressed(point) and any(point.agree(v, mixed) for v in versions))
                ]
        return found

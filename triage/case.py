"""One test under investigation, as diagnosis, repair and the gate all see it."""

from dataclasses import dataclass

from triage.drafts import Drafts
from triage.git import Snapshot
from triage.jobs.arms import Arm, Tally
from triage.jobs.experiments import Answer, Compare, Experiment, Observe, Observed
from triage.jobs.matching import Matcher
from triage.jobs.spec import Bench, Expected, Workplace
from triage.jobs.trials import Conditions, Trial
from triage.source.sites import Site


@dataclass(frozen=True)
class Case:
    # The test alone and cold on main, with CI's variables and its skips lifted.
    # When a patch is reviewed without an issue, it has no target.
    plain: Conditions
    # None while any failure would count.
    expected: Expected | None
    workplace: Workplace
    drafts: Drafts
    bench: Bench

    @property
    def test(self) -> str:
        return self.plain.target

    @property
    def main(self) -> Snapshot:
        return self.drafts.at(self.plain.commit)

    @property
    def sites(self) -> list[Site]:
        """The statements on the way to the failure as they stand on main; the last one failed."""
        sites = Matcher(self.expected, self.drafts.at).sites_at(self.plain.commit)
        return [site for site in sites if site] if all(sites) else []

    def run(self, experiment: Experiment[Answer]) -> Answer:
        return self.bench.run(experiment, self.expected)

    def compare(self, *arms: Arm) -> tuple[Tally, ...]:
        return self.run(Compare(arms)).tallies

    def observe(self, label: str, *conditions: Conditions) -> Observed:
        return self.run(Observe(label, conditions))

    def trial(self, label: str, conditions: Conditions) -> Trial:
        return self.observe(label, conditions).trials[0]

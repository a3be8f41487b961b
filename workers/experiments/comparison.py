"""Experiments that run given conditions and count what happens."""

from triage.analysis.jobs.experiments import (
    Compare,
    CompareResult,
    Observe,
    ObserveResult,
    Search,
    SearchResult,
)
from workers.trials.trial_runner import TrialRunner


def observe(lab: TrialRunner, request: Observe) -> ObserveResult:
    trials = lab.run([(request.label, conditions) for conditions in request.conditions])
    return ObserveResult(tuple(trials), tuple(map(lab.verdict, trials)))


def compare(lab: TrialRunner, request: Compare) -> CompareResult:
    return CompareResult(tuple(lab.tallies(request.arms)))


def search(lab: TrialRunner, request: Search) -> SearchResult:
    tallies = []
    for arm in request.arms:
        tallies.append(lab.tally(arm, until=[request.wanted]))
        if tallies[-1].count(request.wanted):
            return SearchResult(tuple(tallies), tallies[-1])
    return SearchResult(tuple(tallies))

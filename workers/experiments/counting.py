"""Experiments that run given conditions and count what happens."""

from triage.jobs.experiments import Compare, Found, Observe, Observed, Search, Tallies
from workers.lab import Lab


def observe(lab: Lab, request: Observe) -> Observed:
    trials = lab.run([(request.label, conditions) for conditions in request.conditions])
    return Observed(tuple(trials), tuple(map(lab.verdict, trials)))


def compare(lab: Lab, request: Compare) -> Tallies:
    return Tallies(tuple(lab.tallies(request.arms)))


def search(lab: Lab, request: Search) -> Found:
    tallies = []
    for arm in request.arms:
        tallies.append(lab.tally(arm, until=[request.wanted]))
        if tallies[-1].count(request.wanted):
            return Found(tuple(tallies), tallies[-1])
    return Found(tuple(tallies))

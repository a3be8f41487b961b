"""Weakens nothing: the patch is refused on evidence of a named way of hiding a failure."""

from triage.proof.checks import Check
from triage.proof.reading.change import Change, describe
from triage.proof.reading.weakening.skips import find_skips

NAME = "weakens nothing"


def check_weakening(change: Change) -> Check:
    if offences := list(find_skips(change)):
        return Check(NAME, False, describe(offences), essential=True)
    return Check(NAME, True, "It adds no skip or retry.", essential=True)

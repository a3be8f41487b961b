"""Which of a reviewer's questions the records answer."""

import pytest

from triage.reports.markdown import markdown
from triage.reports.questions import answer_to

ANSWERED = {
    "Which assertion failed in CI?": "assertion 2 of 2",
    "Why does `test_default` fail?": "test_b_override",
    "What is the root cause?": "Stored runs",
    "What caused the failure?": "Stored runs",
    "Why did it fail in CI?": "as CI's log shows",
    "What state leaks?": "BLOCK",
    "How often does it fail?": "in CI is not on record",
    "Which machine did you run it on?": "Python",
    "Can the test still fail?": "'can still fail'",
    "How do you know this fixes it?": "'passes after'",
    "What did you try?": "in CI's order",
    "How can I reproduce it?": "python",
}


OPEN = (
    "How often does it fail in CI?",
    "Why does it fail only on XPU?",
    "Why did you change test_b_override?",
    "Why this?",
    "Which assertion does the patch change?",
    "Which commit broke it?",
    "Does it still fail on ROCm?",
    "Does it pass in CI?",
    "Could this cause the test to fail?",
    "What failure can this cause?",
    "Why is it failing?",
    "Why does it fail in CI?",
    "What is the error in CI?",
)


@pytest.mark.thorough
def test_a_question_gets_its_own_answer_or_none(site):
    site.proved()
    investigation = site.investigation()
    for question, wanted in ANSWERED.items():
        assert wanted in markdown(answer_to(question, investigation)), question
    assert [question for question in OPEN if answer_to(question, investigation)] == []

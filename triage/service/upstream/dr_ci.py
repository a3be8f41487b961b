"""Parse the verdicts on failed jobs out of the comment of Dr. CI, PyTorch's bot."""

import re
from collections.abc import Iterable

from triage.github.comments import Comment

_START = "<!-- drci-comment-start -->"
_COMMIT = re.compile(r"^As of commit ([0-9a-f]{7,64})\b", re.MULTILINE)
_HEADING = re.compile(r"<details[^>]*><summary>\s*<b>([^<]*)</b>")
# The line below it quotes the log, which may say anything.
_JOB = re.compile(r"\* \[.*?\(\[gh\]\(\S*?/(?:jobs?|runs)/(\d+)(?:[?#]\S*?)?\)\)")
_VERDICTS = {
    "NEW FAILURE": "new",
    "NEW FAILURES": "new",
    "FLAKY": "flaky",
    "BROKEN TRUNK": "broken-trunk",
    "UNSTABLE": "unstable",
}


def dr_ci_verdicts(comments: Iterable[Comment], author: str, commit: str) -> dict[int, str]:
    """Return the verdicts by job id, if the comment is by `author` and about `commit`.

    Other bots quote the comment, and it lags behind a push.
    """
    for comment in comments:
        if comment.author.login.lower() == author.lower() and _START in comment.body:
            about = _COMMIT.search(comment.body)
            if about and commit.startswith(about[1]):
                return _verdicts(comment.body[about.end() :])
    return {}


def _verdicts(text: str) -> dict[int, str]:
    verdicts, current = {}, None
    for line in text.splitlines():
        if heading := _HEADING.match(line):
            current = _VERDICTS.get(heading[1].strip().upper())
        elif current and (job := _JOB.match(line)):
            verdicts[int(job[1])] = current
    return verdicts

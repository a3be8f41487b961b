"""Unknown: the failure was reproduced, and no experiment explained it."""

import re
from posixpath import normpath

from triage.analysis.causes.definition import CauseDefinition
from triage.analysis.causes.wording import Wording, explain_rate
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.jobs.problems import with_remedy

_MISSING_FILE = re.compile(r"No such file or directory: '([^/'][^']*)'")


def _untracked_file(case: Case, cause: Cause) -> str | None:
    """Name a missing file that only the user's checkout has, with the remedy.

    No single run can tell this: an earlier test may be meant to write the file, and the user's
    copy be left from that. So it waits until every cause has been ruled out.
    """
    for error in cause.failing.errors:
        found = _MISSING_FILE.search(error.message)
        file = found and normpath(found[1])
        if file and file not in case.main.paths and (case.scratch.source.path / file).is_file():
            remedy = "Commit it, or set `prepare` in triage.toml to a command that writes it"
            return with_remedy(f"it needs {file}, which git does not track", remedy)
    return None


DEFINITION = CauseDefinition(
    kind="unknown",
    policy=GatePolicy(),
    wording=Wording(name="not found", label="Not found", explanation=explain_rate),
    setup_problem=_untracked_file,
)

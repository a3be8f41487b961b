"""The variables of a run. Nothing is inherited unless it is named here or in the profile."""

import os
from pathlib import Path

from triage.jobs.spec import Workplace
from triage.jobs.trials import CHECKOUT, SCRATCH, Conditions


def environment_for(
    conditions: Conditions, workplace: Workplace, tree: Path, scratch: Path
) -> dict[str, str]:
    interpreter = workplace.interpreter(conditions.python)
    variables = {
        "PATH": os.pathsep.join([str(Path(interpreter.path).parent), *os.get_exec_path()]),
        "LANG": "C.UTF-8",
        "USER": "triage",
        **{k: v for k, v in os.environ.items() if workplace.profile.takes_from_host(k)},
    }
    if interpreter.user_base:
        variables["PYTHONUSERBASE"] = interpreter.user_base
    for name, value in (workplace.repository.variables | conditions.variables).items():
        variables[name] = value.replace(CHECKOUT, str(tree)).replace(SCRATCH, str(scratch / "tmp"))
    return variables | {
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "PYTHONPATH": os.pathsep.join(str(tree / path) for path in conditions.import_paths),
        "PYTHONHASHSEED": str(conditions.hash_seed),
    }

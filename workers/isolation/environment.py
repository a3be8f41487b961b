"""The variables of a run. Nothing is inherited unless it is named here or in the profile."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from triage.analysis.jobs.spec import JobConfig
from triage.analysis.jobs.trials import CHECKOUT, SCRATCH, Conditions
from triage.base.profile import Profile
from workers.devices.tools import is_mask
from workers.isolation.launcher import Launcher
from workers.isolation.mounts import SandboxPolicy


@dataclass(frozen=True)
class Grounds:
    """Where a process works, and what it gets there beyond its conditions."""

    tree: Path
    # Its temporary folders are made in here.
    parent: Path
    reach: SandboxPolicy
    # These follow the conditions' own.
    import_paths: tuple[Path, ...] = ()
    programs: tuple[Path, ...] = ()
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    launcher: Launcher = field(kw_only=True)


def host_variables(profile: Profile) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if profile.takes_from_host(name)}


def environment_for(
    conditions: Conditions, workplace: JobConfig, grounds: Grounds, scratch: Path
) -> dict[str, str]:
    interpreter, tree = workplace.interpreter(conditions.python), grounds.tree
    programs = map(str, (Path(interpreter.path).parent, *grounds.programs))
    search, inherited = os.get_exec_path(), host_variables(workplace.profile)
    if workplace.image:
        # It has its own programs and libraries.
        search, inherited = [], {name: inherited[name] for name in filter(is_mask, inherited)}
    variables = {
        "PATH": os.pathsep.join([*programs, *search]),
        "LANG": "C.UTF-8",
        "USER": "triage",
        **inherited,
    }
    if interpreter.user_base:
        variables["PYTHONUSERBASE"] = interpreter.user_base
    for name, value in (workplace.repository.variables | conditions.variables).items():
        variables[name] = value.replace(CHECKOUT, str(tree)).replace(SCRATCH, str(scratch / "tmp"))
    import_paths = [*(tree / path for path in conditions.import_paths), *grounds.import_paths]
    return variables | {
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "PYTHONPATH": os.pathsep.join(map(str, dict.fromkeys(import_paths))),
        "PYTHONHASHSEED": str(conditions.hash_seed),
        **grounds.variables,
    }

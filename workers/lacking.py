"""Tell a run that lacked a part of the project from one whose test failed, and give the remedy."""

import re
from collections.abc import Collection
from dataclasses import replace
from posixpath import basename, dirname, join

from triage.jobs.problems import with_remedy
from triage.jobs.trials import Trial
from workers.checkout import Checkout

_NO_MODULE = re.compile(
    r"No module named '([\w.]+)'|cannot import name '(\w+)' from [^']*'([\w.]+)'"
)
_NOT_FOUND = ("ModuleNotFoundError", "ImportError", "FileNotFoundError")


def explained(trial: Trial, checkout: Checkout, opened: Collection[str]) -> Trial:
    """A failure for want of a file that could not be supplied becomes a problem, not a record."""
    record = trial.record
    errors = record.errors if record else ()
    if not (errors or (trial.problem and not record)):
        return trial
    text = "\n".join([trial.problem or "", *(f"{e.exception}: {e.message}" for e in errors)])
    statements = "\n".join(frame.statement or "" for error in errors for frame in error.frames)
    lack = _lack(trial, checkout, opened, text, statements)
    if lack is None:
        return trial
    cause, remedy = lack
    said = f"{trial.problem.rstrip('.')}. " if trial.problem else ""
    return replace(trial, records=(), problem=with_remedy(said + cause, remedy))


def _lack(
    trial: Trial, checkout: Checkout, opened: Collection[str], text: str, statements: str
) -> tuple[str, str] | None:
    filled = checkout.filled(trial.conditions)
    for path, pointer in filled.pointers.items():
        if path in opened or basename(path) in text + statements:
            why = checkout.contents.large_files.faults.get(pointer, "it was not supplied")
            return (
                f"The run got only the Git LFS pointer of {path}: {why}",
                "Install git-lfs and run `git lfs pull` in the checkout given as --repo",
            )
    if path := _ignored_module(trial, checkout, text):
        return (
            f"git ignores {path}, and no generated copy without secrets was found",
            "Generate it in the --repo checkout, as `pip install -e .` may, or set `prepare` in "
            "triage.toml to the command that does",
        )
    for path, why in filled.empty.items():
        if path in opened or path in text or any(name in text for name in _NOT_FOUND):
            return (
                f"The submodule {path} is empty: {why}",
                "Run `git submodule update --init --recursive` in the checkout given as --repo",
            )
    return None


def _ignored_module(trial: Trial, checkout: Checkout, text: str) -> str | None:
    """The file of a module that could not be imported, if it would lie ignored in a package."""
    found = _NO_MODULE.search(text)
    if found is None:
        return None
    version = checkout.version(trial.conditions)
    package, _, name = (found[1] or f"{found[3]}.{found[2]}").replace(".", "/").rpartition("/")
    inits = (path for path in version.paths if f"/{path}".endswith(f"/{package}/__init__.py"))
    stems = [join(dirname(path), name) for path in inits]
    ends = (".py", "/__init__.py", ".so") if found[1] else (".py",)
    # A tracked source shows that an extension is meant; many projects ignore `*.so` regardless.
    paths = [
        stem + end
        for stem in stems
        for end in ends
        if end != ".so" or any(f"{stem}.{kind}" in version.paths for kind in ("c", "cpp", "pyx"))
    ]
    return min(checkout.ignored(version, paths), default=None)

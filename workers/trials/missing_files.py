"""Recognise a run that lacked a generated module, submodule or LFS file, and give the remedy."""

import re
from collections.abc import Collection
from dataclasses import replace
from posixpath import basename, dirname, join

from triage.analysis.jobs.problems import with_remedy
from triage.analysis.jobs.trials import Trial
from workers.checkouts.checkout import Checkout

_NO_MODULE = re.compile(
    r"No module named '([\w.]+)'|cannot import name '(\w+)' from [^']*'([\w.]+)'"
)


def flag_missing_files(trial: Trial, checkout: Checkout, opened: Collection[str]) -> Trial:
    """Replace a trial's records with a problem if they came from a missing file."""
    errors = trial.record.errors if trial.record else ()
    if not (trial.record or trial.problem):
        return trial
    text = "\n".join([trial.problem or "", *(f"{e.exception}: {e.message}" for e in errors)])
    lack = _pointer(trial, checkout, opened) or _module(trial, checkout, text)
    lack = lack or _submodule(trial, checkout, text)
    if lack is None:
        return trial
    cause, remedy = lack
    message = f"{trial.problem.rstrip('.')}. " if trial.problem else ""
    return replace(trial, records=(), problem=with_remedy(message + cause, remedy))


def _pointer(trial: Trial, checkout: Checkout, opened: Collection[str]) -> tuple[str, str] | None:
    """Explain a run that read an LFS pointer. A pass on one says as little as a failure."""
    resolved = checkout.resolved(trial.conditions)
    errors = trial.record.errors if trial.record else ()
    # A test may ask only for the file's size.
    statements = "\n".join(frame.statement or "" for error in errors for frame in error.frames)
    for path in resolved.pointers:
        if path in opened or basename(path) in statements:
            return checkout.contents.explain_pointer(resolved, path, "The run")
    return None


def _module(trial: Trial, checkout: Checkout, text: str) -> tuple[str, str] | None:
    """Explain a failed import of a module that git ignores."""
    if (path := _ignored_module(trial, checkout, text)) is None:
        return None
    return (
        f"git ignores {path}, and no generated copy without secrets was found",
        "Generate it in the --repo checkout, as `pip install -e .` may, or set `prepare` in "
        "triage.toml to a command that writes it",
    )


def _submodule(trial: Trial, checkout: Checkout, text: str) -> tuple[str, str] | None:
    """Explain a failure that involves an empty submodule. Unrelated failures still count."""
    empty, missing = checkout.resolved(trial.conditions).empty, _NO_MODULE.search(text)
    names = set(".".join(filter(None, missing.groups())).split(".")) if missing else set()
    update = "`git submodule update --init --recursive` in a checkout, and give that as --repo"
    for path, why in empty.items():
        is_named = re.search(rf"""(^|[\s'"]|\./){re.escape(path)}[/'"]""", text)
        if is_named or names & set(path.replace("-", "_").split("/")):
            return f"The submodule {path} is empty: {why}", f"Run {update}"
    if missing and empty and not trial.record:
        path, why = next(iter(empty.items()))
        return (
            f"The submodule {path} is empty: {why}",
            f"If the module comes from a submodule, run {update}. If not, install it for --python",
        )
    return None


def _ignored_module(trial: Trial, checkout: Checkout, text: str) -> str | None:
    """Return the path of a module that could not be imported, if git ignores that path."""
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

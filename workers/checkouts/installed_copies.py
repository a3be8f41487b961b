"""Find an interpreter's installed copies of the project's modules, and redirect them."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from triage.analysis.jobs.spec import JobConfig
from triage.base.git import Repository, Snapshot
from triage.ingest.source.layout import (
    is_auxiliary_code,
    outermost_modules,
    path_suffixes,
    searched_folders,
)

_FILES_COMPARED = 20
# A forwarder runs the checkout's file in its namespace, so that `reload` and `python -m` work.
_FORWARDER = """\
def _forward():
    from importlib.util import spec_from_file_location

    names = globals()
    del names["_forward"]
    spec = spec_from_file_location(getattr(__spec__, "name", __name__), {file!r})
    names.update(__spec__=spec, __loader__=spec.loader, __file__=spec.origin)
    names.update(__cached__=spec.cached)
    if spec.submodule_search_locations is not None:
        names["__path__"] = spec.submodule_search_locations
    return spec.loader.get_code(spec.name)


exec(_forward())
"""
_ABSENT = "raise ModuleNotFoundError(f'No module named {__name__!r}', name=__name__)\n"


@dataclass(frozen=True)
class InstalledCopy:
    """A package or a single module of the project, as the interpreter would import it."""

    # Its dotted name as a relative path, such as `ns/pkg` or `module.py`.
    name: str
    installed: Path
    # Its path in the checkout.
    path: str

    def is_in(self, paths: Collection[str]) -> bool:
        return _is_in(self.path, paths)


def installed_copies(
    job_config: JobConfig, python_path: str, version: Snapshot, source: Repository
) -> list[InstalledCopy]:
    """Return the copies of the version's modules, then of those only in the working tree."""
    if job_config.image:
        # An image's folders cannot be read from here.
        return []
    python = job_config.interpreter(python_path)
    found: dict[str, InstalledCopy] = {}
    folders = searched_folders(python.folders, python.hooked)
    for paths in (version.paths, _working_files(source) - version.paths):
        for name, place in python.hooked:
            name = name.replace(".", "/") + ".py" * place.endswith(".py")
            for copy in (InstalledCopy(name, Path(place), path) for path in path_suffixes(place)):
                if copy.is_in(paths) and _is_ours(copy, version, source.path):
                    found.setdefault(name, copy)
        modules = [m for m in outermost_modules(paths | version.paths) if _is_in(m, paths)]
        for copy in _same_named(folders, modules):
            if copy.name not in found and _is_ours(copy, version, source.path):
                found[copy.name] = copy
    return list(found.values())


def _is_in(module: str, paths: Collection[str]) -> bool:
    return module in paths or f"{module}/__init__.py" in paths


def _working_files(source: Repository) -> frozenset[str]:
    """Return the user's files. Untracked folders are not entered: one may be an environment."""
    # A bare clone has no files, and git fails in it.
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--directory")
    paths = source.git_entries(*listing, allowed=(0, 128))
    inits = (f"{path}__init__.py" for path in paths if path.endswith("/"))
    return frozenset([*paths, *(init for init in inits if os.path.isfile(source.path / init))])


def _same_named(folders: Sequence[str], modules: Sequence[str]) -> Iterator[InstalledCopy]:
    """Yield installed modules named like the project's, those at the same relative path first."""
    found = []
    for folder in filter(os.path.isdir, folders):
        entries = set(os.listdir(folder))
        if "os.py" in entries:
            continue
        for module in modules:
            for name in path_suffixes(module):
                if name.partition("/")[0] in entries and os.path.exists(f"{folder}/{name}"):
                    found.append(InstalledCopy(name, Path(folder, name), module))
                    break
    yield from sorted(found, key=lambda copy: not _is_in_a_clone(copy))


def _is_in_a_clone(copy: InstalledCopy) -> bool:
    return copy.name != copy.path and str(copy.installed).endswith(f"/{copy.path}")


def _is_ours(copy: InstalledCopy, version: Snapshot, source: Path) -> bool:
    """Tell the project's copy from a library of the same name, by its place or its contents."""
    is_named_directly = "/" not in copy.name and copy.name != copy.path
    if _is_in_a_clone(copy) and is_named_directly:
        return True
    if is_auxiliary_code(copy.path):
        return False
    if _is_in_a_clone(copy) or copy.installed.resolve() == (source / copy.path).resolve():
        return True
    files = copy.installed.rglob("*.py") if copy.installed.is_dir() else [copy.installed]
    with_text = (str(file) for file in files if file.is_file() and file.stat().st_size > 1)
    git = version.repository.git
    blobs = git("hash-object", "--no-filters", "--", *islice(with_text, _FILES_COMPARED))
    return " blob " in git("cat-file", "--batch-check", stdin=blobs)


def write_forwarder(copy: InstalledCopy, folder: Path, tree: Path, paths: Collection[str]) -> Path:
    """Write in `folder` a module of the copy's name that runs the checkout's code, if any."""
    forwarder, real = folder / copy.name, tree / copy.path
    is_package = not copy.path.endswith(".py")
    file, target = (place / "__init__.py" if is_package else place for place in (forwarder, real))
    file.parent.mkdir(parents=True, exist_ok=True)
    text = _FORWARDER.format(file=str(target)) if copy.is_in(paths) else _ABSENT
    file.write_text(text, encoding="utf-8")
    # For code that finds the package's files without importing it.
    inside = (path[len(copy.path) + 1 :] for path in paths if path.startswith(f"{copy.path}/"))
    for name in {path.partition("/")[0] for path in inside} - {"__init__.py"}:
        (forwarder / name).symlink_to(real / name)
    return forwarder

"""Choose the untracked files that runs get: generated modules and extensions built in place."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from posixpath import basename, dirname, join, normpath

from triage.base.file_roles import holds_tests
from triage.base.git import Repository, Snapshot

_NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dylib)$")
_VERSION = re.compile(r"(^|/)_*(\w+_)?version_*(\.py|\.txt|\.json)?$", re.IGNORECASE)
_NEVER = re.compile(
    r"(^|/)(\.(?!libs/)[^/]*|__pycache__|node_modules|site-packages|build|dist|venv)/"
    r"|(^|/)(conftest|sitecustomize|usercustomize)\.py$"
)
_GENERATED_NAME = re.compile(
    r"(^|[/_])(gen|generated|autogen|protos?|pb2|parsetab|lextab|build_?info|git_?info)[/_.]"
    r"|(^|/)(__config__|_build|_meta(data)?|_*about_*)\.py$"
)
_PRIVATE_TEXT = re.compile(
    r"""(secret|passw|token|credential|_key|apikey)\w*["']?\]?\s*(:\s*str\s*)?[=:]\s*b?["'][^"'\s]{6}"""
    r"|://[^/\s:@]+:[^/\s@]+@|PRIVATE KEY",
    re.IGNORECASE,
)
_SAYS_GENERATED = re.compile(r".{0,500}?(generated|do(n't| not) edit)", re.IGNORECASE | re.DOTALL)
_VERSION_SETTING = re.compile(r"""\b(?:write_to|version[_-]file)["']?\s*[=:]\s*["']([^"']+\.py)""")


def is_native(path: str) -> bool:
    return bool(_NATIVE.search(path))


def is_version(path: str) -> bool:
    return bool(_VERSION.search(path))


def files_under(folder: Path, at: str) -> Iterator[tuple[str, Path]]:
    """Yield each file, with the path that it would have if the folder were at `at`."""
    for parent, folders, names in os.walk(folder):
        prefix = normpath(join(at, os.path.relpath(parent, folder)))
        folders[:] = [name for name in folders if not _NEVER.search(f"{name}/")]
        yield from ((f"{prefix}/{name}", Path(parent, name)) for name in names)


def ignored_files(source: Repository) -> dict[str, Path]:
    """Return the ignored files of the user's checkout that something could import."""
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    found = {}
    # A bare clone has no files, and git fails in it.
    for path in source.git_entries(*listing, allowed=(0, 128)):
        place = source.path / path
        if not path.endswith("/"):
            found[path] = place
        elif not _NEVER.search(path):
            in_package = any(os.path.isfile(f / "__init__.py") for f in (place, place.parent))
            if in_package or _GENERATED_NAME.search(path):
                found.update(files_under(place, path))
    return found


def select_generated(candidates: Mapping[str, Path], version: Snapshot) -> dict[str, Path]:
    """Return the candidates that a tool made, that hide no tracked module and hold no secret."""
    return {
        path: file
        for path, file in candidates.items()
        if (path.endswith(".py") or is_native(path) or is_version(path))
        and not (path in version.paths or _NEVER.search(path) or holds_tests(path))
        and not _hides_a_module(path, version)
        and os.path.isfile(file)
        and os.access(file, os.R_OK)
        and (is_native(path) or _is_generated_text(path, file))
    }


def _is_generated_text(path: str, file: Path) -> bool:
    """Return whether a tool wrote the file. Hand-written ones, as local settings, are private."""
    text = file.read_text(encoding="utf-8", errors="replace")
    by_a_tool = is_version(path) or _GENERATED_NAME.search(path) or _SAYS_GENERATED.match(text)
    return bool(by_a_tool) and not _PRIVATE_TEXT.search(text)


def _hides_a_module(path: str, version: Snapshot) -> bool:
    """Return whether the file would shadow a module, as a compiled copy or an old package can."""
    if not (path.endswith(".py") or is_native(path)):
        return False
    parts = [*path.split("/")[:-1], basename(path).partition(".")[0]]
    stems = ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
    twins = {*(f"{stem}.py" for stem in stems), f"{stems[-1]}/__init__.py"}
    return bool(twins & version.paths) or ("/" not in path and parts[0] in sys.stdlib_module_names)


def declared_version_files(version: Snapshot) -> Iterator[str]:
    """Yield the modules that setuptools-scm or hatch-vcs is set to write."""
    for path in version.paths:
        if basename(path) in ("pyproject.toml", "setup.py"):
            for name in _VERSION_SETTING.findall(version.read(path) or ""):
                file = normpath(join(dirname(path), name))
                if file not in version.paths and not file.startswith(("/", "..", ".git/")):
                    yield file


def version_module(source: Repository) -> str:
    """Return the version module that setuptools-scm would write for main by default."""
    described = source.git("describe", "--tags", "--long", "--match=*[0-9]*", allowed=(0, 128))
    tag = re.fullmatch(r"\D*(\d+(?:\.\d+)*).*-(\d+)-(g\w+)\n", described)
    numbers, distance, commit = tag.groups() if tag else ("0.0", "1", "unknown")
    parts: list[int | str] = [*map(int, numbers.split("."))]
    text = numbers
    if distance != "0":
        parts[-1:] = [int(parts[-1]) + 1, f"dev{distance}"]
        text = f"{'.'.join(map(str, parts))}+{commit}"
        parts.append(commit)
    return (
        f"__version__ = version = {text!r}\n"
        f"__version_tuple__ = version_tuple = {tuple(parts)!r}\n"
        f"__commit_id__ = commit_id = {commit!r}\n"
    )

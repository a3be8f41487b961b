"""Adjust a copied set-up so that it can be repeated, and leaves other tests as they were."""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial

from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair.editing.idioms import CleanupIdiom
from triage.analysis.repair.editing.references import split_attribute
from triage.analysis.repair.restoration import Restoration
from triage.analysis.repair.restorers import restorers_for
from triage.analysis.repair.set_up.copying import Adjustment
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import assigned, strings_in

_EMPTY = {"list": "[]", "set": "set()"}
_TOLERANT_FORMS = {
    re.compile(r"(?i)\b(create (?:table|index|view)) (?!if )"): r"\1 IF NOT EXISTS ",
    re.compile(r"^(?!.*exist_ok)(.*\b)os\.mkdir\((.+)\)$"): r"\1os.makedirs(\2, exist_ok=True)",
    re.compile(r"^(?!.*exist_ok)(.*\b(?:makedirs|mkdir)\(.+)\)$"): r"\1, exist_ok=True)",
    re.compile(r"\.mkdir\(\)$"): ".mkdir(exist_ok=True)",
}


def choices(needed: Sequence[Leak], pollutes: bool) -> Iterator[tuple[Adjustment, ...]]:
    """Yield sets of adjustments, the mildest first. `pollutes`: the prerequisite now fails."""
    undone = (partial(_undone, needed),) if pollutes else ()
    yield (*undone, _tolerant)
    yield undone
    yield (partial(_from_scratch, needed),)
    yield (*undone, partial(_unless_present, needed))


def _tolerant(idiom: CleanupIdiom, lines: list[str]) -> list[str]:
    """Have calls that make a folder or a table accept one that exists."""
    changed = lines
    for pattern, form in _TOLERANT_FORMS.items():
        changed = [pattern.sub(form, line) for line in changed]
    if changed == lines:
        raise CannotEdit("no call has a tolerant form")
    return changed


def _undone(needed: Sequence[Leak], idiom: CleanupIdiom, lines: list[str]) -> list[str]:
    """Put the state back as it was once the test has ended."""
    if not needed:
        raise CannotEdit("the state is not known")
    for leak in needed:
        if leak.module == "files" and (path := _named_path(idiom, leak, lines)):
            file = f"{idiom.name('pathlib', 'Path')}({path})"
            if leak.how == "added":
                idiom.defer(f"{file}.unlink", "missing_ok=True")
            else:
                content = idiom.assigned("original_content", f"{file}.read_bytes()")
                idiom.defer(f"{file}.write_bytes", content)
        elif leak.kind in ("mapping", "entry"):
            # Removing the keys would take them from later tests that rely on the prerequisite.
            idiom.patch("dict", Restoration(idiom, leak, None, set()).code(), decorating=True)
        else:
            _restore(Restoration(idiom, leak, None, set()))
    return lines


def _restore(task: Restoration) -> None:
    for restorer in restorers_for(task.leak):
        kept = list(task.idiom.lines)
        try:
            restorer(task)
        except CannotEdit:
            task.idiom.lines = kept
        else:
            return
    raise CannotEdit(f"no recipe restores {task.leak.description}")


def _named_path(idiom: CleanupIdiom, leak: Leak, lines: Sequence[str] = ()) -> str | None:
    """Return the constant of the test's file, or the string in the lines, that names a file."""
    name = posixpath.basename(leak.name)
    pairs = (pair for node in idiom.edit.source.tree.body for pair in assigned(node))
    for target, value in pairs:
        named = any(posixpath.basename(text) == name for text in strings_in(value))
        if (
            named
            and isinstance(target, ast.Name)
            and idiom.edit.is_global(target.id, idiom.function)
        ):
            return target.id
    # With pytest's fixtures, a folder of the test's own is the better way.
    literal = idiom.string(leak.name.removeprefix("checkout/"))
    return literal if not idiom.has_monkeypatch and literal in "".join(lines) else None


def _from_scratch(needed: Sequence[Leak], idiom: CleanupIdiom, lines: list[str]) -> list[str]:
    """Give this test alone an empty folder or container, or the first value, to start from."""
    if not needed:
        raise CannotEdit("the state is not known")
    for leak in needed:
        task = Restoration(idiom, leak, None, set())
        if leak.name.startswith("checkout/") and leak.how == "added" and idiom.has_monkeypatch:
            change = idiom.monkeypatch("chdir", idiom.fixture("tmp_path"))
            idiom.lines += [change] * (change not in idiom.lines)
        elif leak.kind in ("mapping", "entry") and leak.file:
            if idiom.has_monkeypatch and (parts := split_attribute(task.code())):
                idiom.set_attribute(*parts, "{}")
            else:
                idiom.patch("dict", task.code(), "clear=True", decorating=True)
        elif leak.kind in _EMPTY and (parts := split_attribute(task.code())):
            idiom.set_attribute(*parts, _EMPTY[leak.kind])
        elif leak.kind == "attribute" and leak.old and leak.name.isidentifier():
            idiom.set_attribute(task.code(), leak.name, task.literal(leak.old))
        else:
            raise CannotEdit(f"{leak.description} has no first value")
    return lines


def _unless_present(needed: Sequence[Leak], idiom: CleanupIdiom, lines: list[str]) -> list[str]:
    """Run the set-up only if the state is missing."""
    conditions = (_absence(idiom, leak) for leak in needed)
    condition = next(filter(None, conditions), None)
    if condition is None:
        raise CannotEdit("nothing tells whether the state is there")
    return [f"if {condition}:", *(f"\t{line}" for line in lines)]


def _absence(idiom: CleanupIdiom, leak: Leak) -> str | None:
    task = Restoration(idiom, leak, None, set())
    code = task.code
    if leak.module == "files":
        path = _named_path(idiom, leak) if leak.how == "added" else None
        return path and f"not {idiom.name('os', 'path.exists')}({path})"
    if leak.keys:
        return f"{task.literal(leak.keys[0])} not in {code()}"
    if leak.kind in ("mapping", *_EMPTY):
        return f"not {code()}"
    if leak.kind == "attribute" and leak.how == "added":
        return f"not hasattr({code()}, {idiom.string(leak.name)})"
    if leak.kind == "attribute" and leak.old in ("None", "False", "0"):
        return f"{code(leak.name)} is None" if leak.old == "None" else f"not {code(leak.name)}"
    return None

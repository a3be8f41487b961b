"""Give one test a temporary folder in place of one that outlives it. Nothing is deleted."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice, product

from triage.analysis.diagnosis.case import Case
from triage.analysis.jobs.trials import Conditions
from triage.analysis.repair.editing.cleanup_idiom import CleanupIdiom, TempFolder
from triage.analysis.repair.editing.draft import CandidateWriter, PatchDraft
from triage.analysis.repair.editing.function_roles import setups_of
from triage.analysis.repair.editing.idioms import nth_idiom
from triage.analysis.repair.editing.references import reference_to
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import walk

MOST_REDIRECTIONS = 8
_NAMES_A_PATH = re.compile(
    r"(?!.*(?:NO_|DISABLE|USE_))\w*(DIR\w*|_PATH|HOME|ROOT|FOLDER|FILE|CACHE)"
)


@dataclass(frozen=True)
class _Attribute:
    """An attribute of a module or object that holds the path of a place."""

    module: str
    path: str
    file: str | None
    name: str
    is_path: bool
    # The file's name, if it does not name a folder.
    leaf: str
    value: int


@dataclass(frozen=True)
class _Routes:
    """The probe's report: the variables that the test read, and by place its attributes."""

    variables: tuple[str, ...] = ()
    attributes: dict[str, tuple[_Attribute, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Redirection:
    what: str
    redirect: Callable[[CleanupIdiom, TempFolder], None] = field(compare=False)


def changes(case: Case, conditions: Conditions, places: Sequence[str]) -> Iterator[CandidateWriter]:
    """Yield edits that redirect the places, after one run that shows how the test finds them."""
    watched = conditions.with_instrument("state", places=list(places))
    alone = replace(watched, before=(), warm_runs=0, fresh=False)
    trial = case.trial("watched for how it finds its folders", alone)
    routes = trial.reported("state", _Routes) or _Routes()
    combined = product(*(_redirections(place, routes) for place in places))
    distinct = sorted({tuple(dict.fromkeys(ways)): None for ways in islice(combined, 200)}, key=len)
    # The test itself, then each set-up that might open the folder before the test starts.
    for host in range(3):
        for rank, ways in enumerate(distinct[:MOST_REDIRECTIONS]):
            yield partial(_isolate, conditions.target, host, ways, -rank - 2 * host)


def _isolate(
    test: str, host: int, ways: tuple[_Redirection, ...], preference: float, draft: PatchDraft
) -> tuple[str, str]:
    edit, function = draft.test(test)
    hosts = [function, *setups_of(edit.source, function)]
    if host >= len(hosts):
        raise CannotEdit("the test has no further set-up")
    idiom = nth_idiom(0, edit, hosts[host])
    folder = idiom.temporary_folder()
    for way in ways:
        way.redirect(idiom, folder)
    idiom.finish()
    draft.preference += preference
    what = " and ".join(way.what for way in ways)
    return (
        f"Use a temporary folder in {function.name}",
        f"`{hosts[host].name}` points {what} at a new temporary folder until the test ends.",
    )


def _redirections(place: str, routes: _Routes) -> Iterator[_Redirection]:
    """Yield the ways to redirect one place, the narrowest first."""
    root, _, rest = place.partition("/")
    leaf = rest.rpartition("/")[2]
    for name in filter(_NAMES_A_PATH.fullmatch, routes.variables):
        is_file = name.endswith(("FILE", "PATH")) and "." in leaf[1:]
        yield _Redirection(f"`{name}`", partial(_set_variable, name, leaf if is_file else ""))
    attributes = sorted(routes.attributes.get(place, ()), key=lambda attribute: attribute.value)
    groups = [list(alike) for _, alike in groupby(attributes, lambda attribute: attribute.value)]
    for group in [*([each[0]] for each in groups), *groups, attributes]:
        if group:
            names = (".".join(filter(None, (a.module, a.path, a.name))) for a in group)
            yield _Redirection(
                ", ".join(f"`{name}`" for name in names), partial(_set_attributes, group)
            )
    if root == "home":
        shared = {".cache": "XDG_CACHE_HOME", ".config": "XDG_CONFIG_HOME"}.get(rest.split("/")[0])
        for name in filter(None, (shared, "HOME")):
            yield _Redirection(f"`{name}`", partial(_set_variable, name, ""))
    elif root == "tmp":
        yield _Redirection("`tempfile.gettempdir()`", _set_temporary_folder)
    else:
        written = f"/tmp/{rest}" if root == "system-tmp" else rest
        yield _Redirection(f"the path `{written}`", partial(_replace_literal, written))
    if root == "checkout":
        yield _Redirection("the working folder", lambda idiom, to: idiom.change_folder(to.code))


def _set_variable(name: str, leaf: str, idiom: CleanupIdiom, folder: TempFolder) -> None:
    idiom.set_variable(name, folder.spelled(idiom, False, leaf))


def _set_attributes(attributes: list[_Attribute], idiom: CleanupIdiom, folder: TempFolder) -> None:
    for each in attributes:
        owner = reference_to(idiom, each.module, each.path, each.file)
        idiom.set_attribute(owner, each.name, folder.spelled(idiom, each.is_path, each.leaf))


def _set_temporary_folder(idiom: CleanupIdiom, folder: TempFolder) -> None:
    idiom.set_attribute(idiom.name("tempfile"), "tempdir", folder.spelled(idiom, False))


def _replace_literal(written: str, idiom: CleanupIdiom, folder: TempFolder) -> None:
    literals = [
        node
        for node in walk(*idiom.function.body)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        if node.value.removeprefix("./").rstrip("/") == written
    ]
    if not literals:
        raise CannotEdit("the test does not spell the path out")
    for node in literals:
        idiom.edit.replace(node, folder.spelled(idiom, False, written.rpartition("/")[2]))

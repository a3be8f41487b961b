"""Give a run the effects of installing the project, with the checkout's code in every module."""

import glob
import os
import shutil
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from triage.analysis.jobs.trials import Conditions
from triage.base.codec import digest
from triage.base.git import Snapshot
from workers.builds.provider import Builds, Fitted
from workers.checkouts import generated
from workers.checkouts.checkout import Checkout
from workers.checkouts.installed_copies import Copy, copies_in, write_forwarder
from workers.probe.precedence import FORWARDERS_VARIABLE

# Each mount slows the sandbox's start.
_MOST_REPLACED = 100
_MOST_NAMED = 10


@dataclass(frozen=True)
class _Supply:
    copies: list[Copy]
    # The folder of forwarding modules, and for each installed copy its forwarder.
    forwarders: Path | None
    replaced: tuple[tuple[Path, Path], ...]
    # Path in the checkout to target.
    links: dict[str, str]


class Supplier:
    """Serves one checkout."""

    def __init__(self, builds: Builds, checkout: Checkout) -> None:
        self._builds, self._checkout = builds, checkout
        self._folder = checkout.tree.with_name("supplied")
        self._folder.mkdir()
        self._known: dict[tuple[str, int], _Supply] = {}
        self._copies: list[Copy] = []

    def installed_twins(self, paths: Collection[str]) -> dict[str, str]:
        """The files that the last run's interpreter has for these paths, bytecode included."""
        twins: dict[str, str] = {}
        for copy, path in product(self._copies, paths):
            if path.endswith(".py") and f"{path}/".startswith(f"{copy.path}/"):
                twin = copy.installed / path[len(copy.path) + 1 :]
                compiled = twin.parent.glob(f"__pycache__/{glob.escape(twin.stem)}.*.pyc")
                twins |= {os.path.realpath(file): path for file in (twin, *compiled)}
        return twins

    def add_to(self, fitted: Fitted, conditions: Conditions) -> Fitted:
        version = self._checkout.filled(conditions).snapshot
        key = (conditions.python, hash(version.paths))
        if key not in self._known:
            self._known[key] = self._supply(conditions.python, version, fitted.build.laid_over)
        supply, grounds, build = self._known[key], fitted.grounds, fitted.build
        self._copies = supply.copies
        if not (supply.forwarders or supply.links):
            return fitted
        reach = replace(grounds.reach.plus([self._folder]), replaced=supply.replaced)
        paths = (*grounds.import_paths, *filter(None, [supply.forwarders]))
        modules = (p for p in supply.links if generated.is_version(p) and p.endswith(".py"))
        build = replace(build, version_files=tuple(p for p in modules if p not in fitted.links))
        if built := [path for path in supply.links if not generated.is_version(path)]:
            scratch, inputs = self._checkout.scratch, self._builds.inputs
            versions = scratch.at(conditions.commit), self._checkout.version(conditions)
            changed = scratch.changed_files(*versions) if conditions.patches else []
            build = replace(
                build,
                laid_over=(*build.laid_over, *built[:_MOST_NAMED]),
                borrowed=tuple(built[:_MOST_NAMED]),
                foreign=build.foreign or any(map(generated.is_native, built)),
                unbuilt=tuple(path for path in changed if path in inputs)[:_MOST_NAMED],
            )
        variables = grounds.variables
        if supply.forwarders and not self._builds.launcher.sandboxed:
            variables = variables | {FORWARDERS_VARIABLE: str(supply.forwarders)}
        grounds = replace(grounds, reach=reach, import_paths=paths, variables=variables)
        return replace(fitted, grounds=grounds, links=supply.links | fitted.links, build=build)

    def _supply(self, python: str, version: Snapshot, libraries: tuple[str, ...]) -> _Supply:
        place, source = self._builds.workplace, self._builds.source
        # An image's folders cannot be read from here.
        found = [] if place.image else copies_in(place.interpreter(python), version, source)
        copies = [copy for copy in found if copy.name not in libraries]
        links = self._generated([c for c in copies if c.is_in(version.paths)], version, libraries)
        if place.repository.prepare:
            # What it makes follows the commit, which these files do not.
            links = {path: file for path, file in links.items() if generated.is_version(path)}
        if not copies:
            return _Supply(copies, None, (), links)
        folder, tree = Path(tempfile.mkdtemp(dir=self._folder)), self._checkout.tree
        outermost = [c for c in copies if not any(c.name.startswith(f"{o.name}/") for o in copies)]
        pairs = [(c.installed, write_forwarder(c, folder, tree, version.paths)) for c in outermost]
        needed = self._builds.reach.readable
        # Where an environment lies inside a package, covering the package would hide it.
        free = [pair for pair in pairs if not any(pair[0] in path.parents for path in needed)]
        return _Supply(copies, folder, tuple(free[:_MOST_REPLACED]), links)

    @cached_property
    def _ignored(self) -> dict[str, Path]:
        return generated.ignored_in(self._builds.source)

    def _generated(
        self, copies: list[Copy], version: Snapshot, libraries: tuple[str, ...]
    ) -> dict[str, str]:
        installed = {
            path: file
            for copy in copies
            for path, file in generated.files_under(copy.installed, copy.path)
            if path not in version.paths
        }
        # Any other file of an installed copy is one that this version has deleted or not yet got.
        kept = self._checkout.ignored(version, installed)
        kept.update(p for p in installed if generated.is_native(p) or generated.is_version(p))
        candidates = self._ignored | {path: installed[path] for path in kept}
        candidates = {
            p: f for p, f in candidates.items() if set(p.split("/")).isdisjoint(libraries)
        }
        chosen = generated.chosen(candidates, version)
        links = {path: self._copied(file) for path, file in sorted(chosen.items())}
        for path in set(generated.declared_version_files(version)) - links.keys():
            links[path] = self._version_file
        return links

    def _copied(self, file: Path) -> str:
        """The sandbox hides the original, and a run must not be able to change it."""
        copy = self._folder / digest(str(file))
        if not os.path.lexists(copy):
            shutil.copy2(file, copy)
        return str(copy)

    @cached_property
    def _version_file(self) -> str:
        file = self._folder / "version"
        file.write_text(generated.version_module(self._builds.source))
        return str(file)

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
from workers.builds.context import BuildContext
from workers.builds.provider import MAX_NAMED, ProvidedBuild
from workers.checkouts import generated
from workers.checkouts.checkout import Checkout
from workers.checkouts.installed_copies import InstalledCopy, installed_copies, write_forwarder
from workers.probe.precedence import FORWARDERS_VARIABLE

# Each mount slows the sandbox's start.
_MAX_REPLACED = 100


@dataclass(frozen=True)
class _Overlay:
    """The forwarding modules and generated files for one interpreter and one set of paths."""

    copies: list[InstalledCopy]
    # The folder of forwarding modules, and for each installed copy its forwarder.
    forwarders: Path | None
    replaced: tuple[tuple[Path, Path], ...]
    # Path in the checkout to target.
    links: dict[str, str]


class InstallOverlay:
    """Redirects installed copies of the project to one checkout, and adds generated files."""

    def __init__(self, builds: BuildContext, checkout: Checkout) -> None:
        self._builds, self._checkout = builds, checkout
        self._folder = checkout.tree.with_name("supplied")
        self._folder.mkdir()
        self._known: dict[tuple[str, int], _Overlay] = {}
        self._copies: list[InstalledCopy] = []

    def installed_files_for(self, paths: Collection[str]) -> dict[str, str]:
        """Map each installed copy of these paths, and its bytecode, to the checkout's path."""
        sources: dict[str, str] = {}
        for copy, path in product(self._copies, paths):
            if path.endswith(".py") and f"{path}/".startswith(f"{copy.path}/"):
                module = copy.installed / path[len(copy.path) + 1 :]
                compiled = module.parent.glob(f"__pycache__/{glob.escape(module.stem)}.*.pyc")
                sources |= {os.path.realpath(file): path for file in (module, *compiled)}
        return sources

    def add_to(self, provided: ProvidedBuild, conditions: Conditions) -> ProvidedBuild:
        """Return the build with the overlay's import paths, mounts and links added."""
        version = self._checkout.resolved(conditions).snapshot
        key = (conditions.python, hash(version.paths))
        if key not in self._known:
            self._known[key] = self._make_overlay(
                conditions.python, version, provided.build.laid_over
            )
        overlay, workspace, build = self._known[key], provided.workspace, provided.build
        self._copies = overlay.copies
        if not (overlay.forwarders or overlay.links):
            return provided
        policy = replace(workspace.policy.plus([self._folder]), replaced=overlay.replaced)
        paths = (*workspace.import_paths, *filter(None, [overlay.forwarders]))
        modules = (p for p in overlay.links if generated.is_version(p) and p.endswith(".py"))
        build = replace(build, version_files=tuple(p for p in modules if p not in provided.links))
        if built := [path for path in overlay.links if not generated.is_version(path)]:
            changed, inputs = self._checkout.patched_files(conditions), self._builds.inputs
            build = replace(
                build,
                laid_over=(*build.laid_over, *built[:MAX_NAMED]),
                borrowed=tuple(built[:MAX_NAMED]),
                foreign=build.foreign or any(map(generated.is_native, built)),
                unbuilt=tuple(path for path in changed if path in inputs)[:MAX_NAMED],
            )
        variables = workspace.variables
        if overlay.forwarders and not self._builds.launcher.sandboxed:
            variables = variables | {FORWARDERS_VARIABLE: str(overlay.forwarders)}
        workspace = replace(workspace, policy=policy, import_paths=paths, variables=variables)
        return replace(
            provided, workspace=workspace, links=overlay.links | provided.links, build=build
        )

    def _make_overlay(self, python: str, version: Snapshot, libraries: tuple[str, ...]) -> _Overlay:
        job_config, source = self._builds.job_config, self._builds.source
        found = installed_copies(job_config, python, version, source)
        copies = [copy for copy in found if copy.name not in libraries]
        links = self._generated([c for c in copies if c.is_in(version.paths)], version, libraries)
        if job_config.repository.prepare:
            # `prepare` generates these for each commit, while the user's copies are of one.
            links = {path: file for path, file in links.items() if generated.is_version(path)}
        if not copies:
            return _Overlay(copies, None, (), links)
        folder, tree = Path(tempfile.mkdtemp(dir=self._folder)), self._checkout.tree
        outermost = [c for c in copies if not any(c.name.startswith(f"{o.name}/") for o in copies)]
        pairs = [(c.installed, write_forwarder(c, folder, tree, version.paths)) for c in outermost]
        needed = self._builds.policy.readable
        # Where an environment lies inside a package, covering the package would hide it.
        free = [pair for pair in pairs if not any(pair[0] in path.parents for path in needed)]
        return _Overlay(copies, folder, tuple(free[:_MAX_REPLACED]), links)

    @cached_property
    def _ignored(self) -> dict[str, Path]:
        return generated.ignored_files(self._builds.source)

    def _generated(
        self, copies: list[InstalledCopy], version: Snapshot, libraries: tuple[str, ...]
    ) -> dict[str, str]:
        """Return links, by path in the checkout, to the generated files that runs get."""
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
        chosen = generated.select_generated(candidates, version)
        links = {path: self._copied(file) for path, file in sorted(chosen.items())}
        for path in set(generated.declared_version_files(version)) - links.keys():
            links[path] = self._version_file
        return links

    def _copied(self, file: Path) -> str:
        """Return a copy of a file. The sandbox hides the original, which no run may change."""
        copy = self._folder / digest(str(file))
        if not os.path.lexists(copy):
            shutil.copy2(file, copy)
        return str(copy)

    @cached_property
    def _version_file(self) -> str:
        file = self._folder / "version"
        file.write_text(generated.version_module(self._builds.source))
        return str(file)

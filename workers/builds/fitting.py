"""Find or make the build that a run needs, and say what the run then really has."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path

from triage.codec import digest
from triage.git import Repository, Snapshot
from triage.jobs.spec import Workplace
from triage.jobs.trials import Build, Conditions
from workers.builds import shelf
from workers.builds.inputs import Inputs
from workers.builds.libraries import Library, held_by, installed, once_tracked, packages_in
from workers.builds.links import links_to
from workers.builds.preparing import FOLDER_VARIABLE, BuildFailed, Preparation
from workers.builds.shelf import Held, Manifest
from workers.checkout import Checkout
from workers.environment import Grounds
from workers.launcher import Launcher
from workers.reach import reach_of
from workers.supervised import Supervised

_VERSIONS_REMEMBERED = 16
_MOST_NAMED = 10


class Builds:
    """What all the slots of a pool share."""

    def __init__(
        self, workplace: Workplace, source: Repository, home: Path, launcher: Launcher
    ) -> None:
        self.workplace, self.source, self.shelf = workplace, source, home.resolve() / "builds"
        self.reach, self.launcher = reach_of(workplace, source, home), launcher
        self.inputs = Inputs(workplace.repository)
        self.once_tracked = cache(partial(once_tracked, source))
        self.installed = {
            python.path: [
                package
                for name in workplace.profile.libraries
                # An image's folders cannot be read from here.
                for package in installed(name, () if workplace.image else python.folders)
            ]
            for python in workplace.interpreters
        }
        # By key and commit. Not on disk, since an outage may be over by the next time.
        self.failures: dict[tuple[str, str], BuildFailed] = {}


@dataclass(frozen=True)
class Fitted:
    grounds: Grounds
    # Path in the checkout to target.
    links: dict[str, str] = field(default_factory=dict)
    build: Build = field(default_factory=Build)


class Fitter:
    """Serves one checkout, and holds on to the build that it last used."""

    def __init__(self, builds: Builds, checkout: Checkout) -> None:
        self.builds, self.checkout = builds, checkout
        # Seconds that the last call spent waiting for another's build.
        self.waited = 0.0
        self._held: Held | None = None
        self._preparing: Supervised | None = None
        self._interrupted = False
        reach = builds.reach.plus(checkout.readable)
        grounds = Grounds(checkout.tree, checkout.tree.parent, reach, launcher=builds.launcher)
        self._bare = Fitted(grounds)
        self._fitted = lru_cache(_VERSIONS_REMEMBERED)(self._work_out)

    def fit(self, conditions: Conditions) -> Fitted:
        """For a checkout that has been switched to `conditions`. Raises BuildFailed."""
        self.waited, self._interrupted = 0, False
        packages = self.builds.installed[conditions.python]
        rebuilt = False
        if self.builds.workplace.repository.prepare:
            rebuilt = self._hold(conditions)
            assert self._held
            own = packages_in(self._held.site)
            packages = own + [p for p in packages if p.name not in {o.name for o in own}]
        libraries = tuple(held_by(self.checkout.tree, conditions.import_paths, packages))
        if self._held is None and not libraries:
            return self._bare
        version = self.checkout.version(conditions)
        return self._fitted(conditions.commit, version, libraries, rebuilt)

    def _hold(self, conditions: Conditions) -> bool:
        """Hold the build for these conditions, and say whether a patch went into it."""
        builds, settings = self.builds, self.builds.workplace.repository
        python, drafts = builds.workplace.interpreter(conditions.python), self.checkout.drafts
        versions = [
            self.checkout.version(replace(conditions, patches=conditions.patches[:count], lift=()))
            for count in range(len(conditions.patches) + 1)
        ]
        inputs = [builds.inputs.digest(version) for version in versions]
        recipe = (settings.prepare, settings.variables, python.path, python.version)
        cards = builds.launcher.grant.hardware
        key = digest(str(drafts.borrowed), *recipe, python.packages, inputs[0], *cards)
        # A patched build ran the patch's Python too, so it serves that patch alone.
        needed = inputs.index(inputs[-1])
        patched_key = digest(key, inputs[-1], conditions.patches[:needed]) if needed else key
        if self._held is None or self._held.folder.name != patched_key:
            self.close()
            steps = Preparation(
                builds.workplace, builds.reach, builds.launcher, drafts, conditions, self._started
            )

            def again(folder: Path) -> Manifest:
                with closing(self._obtain(key, conditions.commit, steps.first)) as base:
                    return steps.again(folder, base, versions[needed])

            make = again if needed else steps.first
            self._held = self._obtain(patched_key, conditions.commit, make)
        return bool(needed)

    def _obtain(self, key: str, commit: str, make: Callable[[Path], Manifest]) -> Held:
        folder, failures = self.builds.shelf / key, self.builds.failures

        def make_once() -> Manifest:
            if (key, commit) in failures:
                raise failures[key, commit]
            try:
                return make(folder)
            except BuildFailed as failure:
                if not self._interrupted:
                    failures[key, commit] = failure
                raise

        most_bytes = self.builds.workplace.repository.build_cache_gib * 2**30
        try:
            return shelf.obtain(folder, make_once, self._waiting, most_bytes)
        except OSError as error:
            raise BuildFailed(
                f"the build could not be stored in {folder.parent}: {error}"
            ) from None

    def _started(self, supervisor: Supervised) -> None:
        self._preparing = supervisor

    def _waiting(self, seconds: float) -> None:
        self.waited += seconds
        if self._interrupted:
            raise BuildFailed("the build was interrupted")

    def _work_out(
        self, commit: str, version: Snapshot, libraries: tuple[Library, ...], rebuilt: bool
    ) -> Fitted:
        base, held, grounds = self.checkout.drafts.at(commit), self._held, self._bare.grounds
        links: dict[str, str] = {}
        for library in libraries:
            links |= library.companions()
            links |= links_to(library.built, library.place, self._withheld(library, base, version))
        roots = tuple(self.checkout.tree / library.root for library in libraries)
        grounds = replace(grounds, import_paths=roots)
        if held:
            links |= links_to(held.tree, "", version.paths.union(held.manifest.tracked))
            grounds = replace(
                grounds,
                reach=grounds.reach.plus([held.tree, held.site]),
                import_paths=(*roots, held.site),
                programs=(held.site / "bin",),
                variables={FOLDER_VARIABLE: str(held.site)},
            )
        links = {path: target for path, target in links.items() if path not in version.paths}
        return Fitted(grounds, links, self._described(base, version, libraries, rebuilt))

    def _withheld(self, library: Library, base: Snapshot, version: Snapshot) -> set[str]:
        """The checkout's own files, and those that this version has deleted or not yet got."""
        known = self.builds.once_tracked(library.place) | base.paths
        inside = (path for path in known - version.paths if path.startswith(f"{library.place}/"))
        site, start = library.built.parent, len(library.place) - len(library.built.name)
        gone = {path for path in inside if os.path.lexists(site / path[start:])}
        # A file that was once committed may be generated by now.
        return (gone - self.checkout.ignored(version, gone)) | version.paths

    def _described(
        self, base: Snapshot, version: Snapshot, libraries: tuple[Library, ...], rebuilt: bool
    ) -> Build:
        held, inputs, drafts = self._held, self.builds.inputs, self.checkout.drafts
        native, prepared_at = None, held.manifest.commit if held else None
        borrowed = [lib for lib in libraries if not held or lib.built.parent != held.site]
        if held and held.manifest.declared is not None:
            native = held.manifest.declared or None
        elif not (native := next(filter(None, (lib.commit() for lib in libraries)), None)):
            native = None if borrowed else prepared_at
        # In the drafts, since a partial clone would go and fetch a commit that it lacks.
        known = native and drafts.repository.resolve(native)
        alike = known and inputs.digest(drafts.repository.at(known)) == inputs.digest(base)
        changed = [] if rebuilt and not borrowed else drafts.changed_files(base, version)
        return Build(
            prepared_at=prepared_at,
            rebuilt=rebuilt,
            laid_over=tuple(library.built.name for library in libraries),
            native_commit=native,
            foreign=not (alike or (native and native == prepared_at)),
            unbuilt=tuple(path for path in changed if path in inputs)[:_MOST_NAMED],
        )

    def interrupt(self) -> None:
        """From any thread."""
        self._interrupted = True
        if self._preparing is not None:
            self._preparing.interrupt()

    def close(self) -> None:
        if self._held is not None:
            self._held.close()
            self._held = None
            self._fitted.cache_clear()

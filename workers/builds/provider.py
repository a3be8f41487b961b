"""Find or make the build that a run needs, and say what the run then really has."""

import os
import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path

from triage.analysis.jobs.spec import JobConfig
from triage.analysis.jobs.trials import BuildInfo, Conditions
from triage.base.branches import is_on_a_branch, last_shared, untrusted
from triage.base.codec import digest
from triage.base.git import Repository, Snapshot
from workers.builds import cache as shelf
from workers.builds.builder import FOLDER_VARIABLE, BuildFailed, Preparation
from workers.builds.cache import Held, Manifest
from workers.builds.inputs import Inputs
from workers.builds.libraries import ROOTS, Library, held_by, installed, once_tracked, packages_in
from workers.builds.links import links_to
from workers.checkouts.checkout import Checkout
from workers.isolation.environment import Grounds
from workers.isolation.launcher import Launcher
from workers.isolation.supervisor import Supervised
from workers.isolation.visible_paths import reach_of

_VERSIONS_REMEMBERED = 16
_MOST_NAMED = 10


class Builds:
    """What all the slots of a pool share."""

    def __init__(
        self, workplace: JobConfig, source: Repository, home: Path, launcher: Launcher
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

    def trusts(self, commit: str) -> bool:
        """Whether `prepare` may have the network at this commit."""
        return commit in self.workplace.trusted or is_on_a_branch(self.source, commit)


@dataclass(frozen=True)
class Fitted:
    grounds: Grounds
    # Path in the checkout to target.
    links: dict[str, str] = field(default_factory=dict)
    build: BuildInfo = field(default_factory=BuildInfo)


class Fitter:
    """Serves one checkout, and holds on to the build that it last used."""

    def __init__(self, builds: Builds, checkout: Checkout) -> None:
        self.builds, self.checkout = builds, checkout
        # Seconds that the last call spent waiting for another's build.
        self.waited = 0.0
        self._held: Held | None = None
        # Whether that was made offline, and the requests that it is known to serve.
        self._rebuilt = False
        self._served: set[tuple[object, ...]] = set()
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
        if self.builds.workplace.repository.prepare:
            self._hold(conditions)
            assert self._held
            self._carry_over(self._held, conditions, self.checkout.version(conditions))
            own = packages_in(self._held.site)
            packages = own + [p for p in packages if p.name not in {o.name for o in own}]
        libraries = tuple(held_by(self.checkout.tree, conditions.import_paths, packages))
        if self._held is None and not libraries:
            return self._bare
        version = self.checkout.version(conditions)
        return self._fitted(conditions.commit, version, libraries, self._rebuilt)

    def _hold(self, conditions: Conditions) -> None:
        """Hold the build for these conditions."""
        builds, settings = self.builds, self.builds.workplace.repository
        python, scratch = builds.workplace.interpreter(conditions.python), self.checkout.scratch
        recipe = (settings.prepare, settings.variables, python.path, python.version)
        cards = builds.launcher.grant.hardware
        setup = digest(str(scratch.borrowed), *recipe, python.packages, *cards)
        versions = [
            self.checkout.version(replace(conditions, patches=conditions.patches[:count], lift=()))
            for count in range(len(conditions.patches) + 1)
        ]
        wanted = (setup, conditions.commit, versions[-1].commit)
        if wanted in self._served:
            return
        held, rebuilt = self._build_for(setup, conditions, versions)
        if self._held and self._held.folder == held.folder:
            held.close()
        else:
            self.close()
            self._held, self._rebuilt = held, rebuilt
        self._served.add(wanted)

    def _build_for(
        self, setup: str, conditions: Conditions, versions: list[Snapshot]
    ) -> tuple[Held, bool]:
        """The build for the last of `versions`, and whether it was made offline from another."""
        builds, commit = self.builds, conditions.commit
        if (base := self._stocked(setup, versions[0])) is None:
            start = commit if builds.trusts(commit) else last_shared(builds.source, commit)
            base = self._online(setup, conditions, start)
        try:
            built = self.checkout.scratch.at(base.manifest.commit)
            if self._serves(base.manifest, built, versions[-1]):
                return replace(base, descriptor=os.dup(base.descriptor)), False
            if not self._serves(base.manifest, built, versions[0]):
                self._check_untrusted(base, replace(conditions, patches=()), versions[0])
            # Later patches, such as planted faults, seldom touch an input, and so share a build.
            first = next(v for v in versions if self._serves(base.manifest, v, versions[-1]))
            held = self._offline(base, conditions, first)
            if not self._serves(held.manifest, first, versions[-1]):
                held.close()
                held = self._offline(base, conditions, versions[-1])
            return held, True
        finally:
            base.close()

    def _serves(self, manifest: Manifest, built: Snapshot, wanted: Snapshot) -> bool:
        """Whether two versions differ in nothing that this build depends on."""
        inputs = self.builds.inputs
        if inputs.digest(built) != inputs.digest(wanted):
            return False
        changes = inputs.changes(self.checkout.scratch.repository, built.commit, wanted.commit)
        return not any(map(manifest.reads.may_depend_on, changes))

    def _serves_commit(self, manifest: Manifest, wanted: Snapshot) -> bool:
        # A commit that was rewritten may be gone by now.
        scratch = self.checkout.scratch.repository
        built = scratch.resolve(manifest.commit)
        return bool(built and self._serves(manifest, scratch.at(built), wanted))

    def _key(self, setup: str, version: Snapshot) -> str:
        """Shared by the numbered builds of versions that differ only in what a build may read."""
        return digest(setup, self.builds.inputs.digest(version))

    def _stocked(self, setup: str, version: Snapshot) -> Held | None:
        """A finished build that was made with the network, and serves this commit."""
        for folder in sorted(self.builds.shelf.glob(f"{self._key(setup, version)}-*")):
            if held := shelf.take(folder, lambda found: self._serves_commit(found, version)):
                return held
        return None

    def _online(self, setup: str, conditions: Conditions, commit: str) -> Held:
        """The build for a trusted commit. One that is under way is awaited, as it may serve."""
        version, number = self.checkout.scratch.at(commit), 0
        steps = self._preparation(replace(conditions, commit=commit, patches=()))
        held = self._stocked(setup, version) if commit != conditions.commit else None
        while held is None:
            name, number = f"{self._key(setup, version)}-{number}", number + 1
            found = shelf.manifest_in(self.builds.shelf / name)
            if found is None or self._serves_commit(found, version):
                held = self._obtain(name, commit, steps.first)
                if not self._serves_commit(held.manifest, version):
                    held.close()
                    held = None
        return held

    def _offline(self, base: Held, conditions: Conditions, version: Snapshot) -> Held:
        """A rebuild of `base`. It may run a stranger's code, so it is stored apart."""
        old, repository = base.manifest.commit, self.checkout.scratch.repository
        changes = self.builds.inputs.changes(repository, old, version.commit)
        steps = self._preparation(conditions)
        make = partial(steps.again, base=base, version=version, changes=changes)
        return self._obtain(digest(base.folder.name, old, version.commit), old, make)

    def _check_untrusted(self, base: Held, conditions: Conditions, version: Snapshot) -> None:
        """Raise BuildFailed unless a commit that gets no network can be built without it."""
        builds, commit = self.builds, conditions.commit
        engine = builds.launcher.engine
        confined = engine.confines if engine else builds.launcher.sandboxed
        if not (confined or builds.workplace.sandbox.allow_unsandboxed):
            raise BuildFailed(untrusted(commit, "there is no sandbox to keep it offline"))
        try:
            held = self._offline(base, conditions, version)
        except BuildFailed as failure:
            raise BuildFailed(untrusted(commit, str(failure)), failure.output) from None
        with closing(held):
            if missed := _unbuilt(held):
                why = f"offline it did not build the changes to {', '.join(missed[:_MOST_NAMED])}"
                raise BuildFailed(untrusted(commit, why))

    def _preparation(self, conditions: Conditions) -> Preparation:
        builds, scratch = self.builds, self.checkout.scratch
        return Preparation(
            builds.workplace,
            builds.reach,
            builds.launcher,
            scratch,
            conditions,
            self._started,
            builds.shelf.parent,
        )

    def _carry_over(self, held: Held, conditions: Conditions, version: Snapshot) -> None:
        """Put the tracked files that the build rewrote into the checkout."""
        if not held.manifest.rewritten:
            return
        unlifted = self.checkout.version(replace(conditions, lift=()))
        lifted = self.checkout.scratch.changed_files(unlifted, version)
        paths = version.paths.intersection(held.manifest.rewritten).difference(lifted)
        for path in paths:
            made, own = held.tree / path, self.checkout.tree / path
            if os.path.realpath(made) == str(made) and os.path.realpath(own) == str(own):
                shutil.copyfile(made, own)
        self.checkout.drop_bytecode(paths)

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
        base, held, grounds = self.checkout.scratch.at(commit), self._held, self._bare.grounds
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
    ) -> BuildInfo:
        held, inputs, scratch = self._held, self.builds.inputs, self.checkout.scratch
        native, prepared_at = None, held.manifest.commit if held else None
        borrowed = [lib for lib in libraries if not held or lib.built.parent != held.site]
        if held and held.manifest.declared is not None:
            native = held.manifest.declared or None
        elif not (native := next(filter(None, (lib.commit() for lib in libraries)), None)):
            native = None if borrowed else prepared_at
        # In the drafts, since a partial clone would go and fetch a commit that it lacks.
        known = native and scratch.repository.resolve(native)
        alike = known and inputs.digest(scratch.repository.at(known)) == inputs.digest(base)
        changed = [] if rebuilt and not borrowed else scratch.changed_files(base, version)
        unbuilt = [path for path in changed if path in inputs] + (_unbuilt(held) if held else [])
        return BuildInfo(
            prepared_at=prepared_at,
            rebuilt=rebuilt,
            laid_over=tuple(library.built.name for library in libraries),
            native_commit=native,
            foreign=not (alike or (native and native == prepared_at)),
            unbuilt=tuple(dict.fromkeys(unbuilt))[:_MOST_NAMED],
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
            self._served.clear()
            self._fitted.cache_clear()


def _unbuilt(held: Held) -> list[str]:
    """Bar Python files that were only installed, since the checkout's own are imported."""

    def is_installed(path: str) -> bool:
        places = (path.removeprefix(f"{root}/") for root in ROOTS)
        return path.endswith(".py") and any((held.site / place).is_file() for place in places)

    return [path for path in held.manifest.unbuilt if not is_installed(path)]

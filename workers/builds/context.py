"""What all the checkouts and builds of one pool share."""

from functools import cache, cached_property, partial
from pathlib import Path

from triage.analysis.jobs.spec import JobConfig
from triage.base.branches import is_on_a_branch
from triage.base.git import Repository
from workers.builds.inputs import BuildInputs
from workers.builds.libraries import installed_packages, once_tracked
from workers.checkouts.checkout import Checkout
from workers.isolation.launcher import Launcher
from workers.isolation.visible_paths import sandbox_policy


class BuildFailed(Exception):
    """A build could not be made. `output` is what its command printed."""

    def __init__(self, problem: str, output: str = "") -> None:
        super().__init__(problem)
        self.output = output


class BuildContext:
    """A pool's settings, source and launcher, and the builds that have failed in it."""

    def __init__(
        self, job_config: JobConfig, source: Repository, home: Path, launcher: Launcher
    ) -> None:
        self.job_config, self.source, self.home = job_config, source, home.resolve()
        self.cache_folder = self.home / "builds"
        self.policy, self.launcher = sandbox_policy(job_config, source, home), launcher
        self.inputs = BuildInputs(job_config.repository)
        self.once_tracked = cache(partial(once_tracked, source))
        self.installed = {
            python.path: [
                package
                for name in job_config.profile.libraries
                # An image's folders cannot be read from here.
                for package in installed_packages(name, () if job_config.image else python.folders)
            ]
            for python in job_config.interpreters
        }
        # By key and commit. Not on disk, since an outage may be over by the next time.
        self.failures: dict[tuple[str, str], BuildFailed] = {}

    @cached_property
    def needs_submodules(self) -> bool:
        """Whether runs need submodules: not if `prepare` gets them or they only feed a build."""
        if "submodule" in (self.job_config.repository.prepare or ""):
            return False
        files = [f"{name}/__init__.py" for name in self.job_config.profile.libraries]
        return not (files and self.source.git("ls-tree", "HEAD", "--", *files, allowed=(0, 128)))

    def new_checkout(self, folder: Path) -> Checkout:
        return Checkout(self.source, folder, self.home, self.needs_submodules)

    def trusts(self, commit: str) -> bool:
        """Return whether `prepare` may have the network at this commit."""
        return commit in self.job_config.trusted or is_on_a_branch(self.source, commit)

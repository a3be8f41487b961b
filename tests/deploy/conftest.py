import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.real_parts import require

ROOT = Path(__file__).parents[2]


class Deployment:
    """A copy of deploy/, set up as deploy/README.md says."""

    page = (ROOT / "deploy/README.md").read_text()

    def __init__(self, folder):
        self.folder = Path(shutil.copytree(ROOT / "deploy", folder / "deploy"))
        self.shell(self.block("sh", "openssl rand"))
        (self.folder / "triage.toml").write_text(self.block("toml", "runner_role"))
        (self.folder / "runner.toml").write_text(self.block("toml", "[runner]"))

    def block(self, language, holding):
        blocks = re.findall(f"```{language}\n(.*?)```", self.page, re.DOTALL)
        return next(block for block in blocks if holding in block)

    def shell(self, script, **variables):
        return self.run("bash", "-euo", "pipefail", "-c", script, **variables)

    def run(self, program, *arguments, **variables):
        """What it prints. It must end well, and without a warning."""
        path = os.pathsep.join([str(ROOT / ".cache/checkers/bin"), os.environ["PATH"]])
        found = shutil.which(program, path=path)
        require(found, f"{program} is not installed; see .ci/install-deploy-checkers")
        variables = {"PATH": path, "HOME": str(self.folder), **variables}
        done = subprocess.run(
            [found, *arguments], cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        return done.stdout

    def services(self):
        """Of the Compose files that .env names, in all profiles."""
        listed = self.run("docker-compose", "--profile", "*", "config", "--format", "json")
        return json.loads(listed)["services"]

    def with_runners(self):
        with (self.folder / ".env").open("a") as file:
            file.write("COMPOSE_FILE=compose.yml:compose.runners.yml\nRUNNER_NAME=gpu-1\n")
        return self.services()


@pytest.fixture
def deployment(tmp_path):
    return Deployment(tmp_path)

"""Workflows that can be dispatched, and a runner that really executes their steps.

workflow = Workflow(github.add_repository("acme/lab", project), "job.yml", text)
...
workflow.runs[0].execute(folder, {"PATH": ...})  # or `start`, then `finish`
"""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.standin_github.state import Run
from tests.standin_github.web import HttpError

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}")
_SHELL = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c")


class Workflow:
    def __init__(self, repository, file, text):
        self.repository, self.file = repository, file
        self.definition = yaml.safe_load(text)
        (self.job,) = self.definition["jobs"].values()
        # The repository's, as `vars` and `secrets`.
        self.variables, self.secrets = {}, {}
        # Like a GitHub Enterprise Server that answers every dispatch with 204.
        self.terse = False
        self.runs = []
        repository.workflows[file] = self

    def dispatch(self, ref, inputs):
        # To YAML 1.1, `on` is a truth value.
        declared = self.definition[True]["workflow_dispatch"]["inputs"]
        if self.repository.tip(ref) is None:
            raise HttpError(422, f"No ref found for: {ref}")
        if unexpected := sorted(inputs.keys() - declared.keys()):
            raise HttpError(422, f"Unexpected inputs provided: {unexpected}")
        for name, about in declared.items():
            if about.get("required") and not inputs.get(name):
                raise HttpError(422, f"Required input '{name}' not provided")
        if len(repr(inputs)) > 65_535:
            raise HttpError(422, "inputs are too large.")
        place = (self.repository, self.repository.tip(ref), ref)
        run = DispatchedRun(*place, "workflow_dispatch", self.file, source=self, inputs=inputs)
        self.runs.append(run)
        self.repository.runs.append(run)
        return run


@dataclass(eq=False, kw_only=True)
class DispatchedRun(Run):
    source: Workflow = field(repr=False)
    inputs: dict = field(repr=False)
    status: str = "queued"
    conclusion: str | None = None
    # A new run can take a while to show in lists.
    hidden: bool = False
    log: str = field(default="", repr=False)

    @property
    def title(self):
        return self._filled(self.source.definition["run-name"])

    @property
    def label(self):
        return self._filled(self.source.job["runs-on"])

    def start(self):
        self.status = "in_progress"

    def finish(self, conclusion="success", files=None, name="triage-job"):
        if files is not None:
            self.add_artifact(name, files)
        self.conclusion, self.status = conclusion, "completed"

    def execute(self, folder, machine):
        """Run the steps as a runner would. `machine` is the runner's own environment."""
        self.start()
        temporary, failed = folder / f"run-{self.id}", False
        temporary.mkdir(parents=True)
        hub, paths = self.repository.hub, temporary / "github-path"
        paths.touch()
        given = {"RUNNER_TEMP": str(temporary), "GITHUB_PATH": str(paths)}
        given |= {"GITHUB_API_URL": hub.url, "GITHUB_REPOSITORY": self.repository.name}
        for step in self.source.job["steps"]:
            assert step.get("if") in (None, "always()")
            if failed and "if" not in step:
                continue
            if "uses" in step:
                self._upload(step, temporary)
                continue
            assert "${{" not in step["run"], "an expression would be pasted into the script"
            own = self.source.job.get("env", {}) | step.get("env", {})
            variables = machine | given | {k: self._filled(v, temporary) for k, v in own.items()}
            variables["PATH"] = ":".join([*paths.read_text().split(), machine["PATH"]])
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            done = subprocess.run([*_SHELL, step["run"]], cwd=temporary, env=variables, **streams)
            self.log += done.stdout
            failed = failed or done.returncode != 0
        self.finish("failure" if failed else "success")

    def _upload(self, step, temporary):
        assert step["uses"].startswith("actions/upload-artifact@")
        root = Path(self._filled(step["with"]["path"], temporary))
        if files := {path.name: path.read_bytes() for path in root.glob("*")}:
            self.add_artifact(step["with"]["name"], files)

    def _filled(self, text, temporary=None):
        contexts = {
            "inputs": self.inputs,
            "vars": self.source.variables,
            "secrets": self.source.secrets,
            "github": {"token": self.repository.hub.token},
            "runner": {"temp": str(temporary)},
        }

        def value(expression):
            names = (part.strip().split(".") for part in expression[1].split("||"))
            return next(filter(None, (contexts[context].get(key) for context, key in names)), "")

        return _EXPRESSION.sub(value, text)

"""What a runner's host decides for itself, whatever a job asks."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.service.fleet.hosts import CPU
from tests.services import UPSTREAM, until
from triage.analysis.jobs.machines import Placement
from triage.analysis.jobs.spec import VERSION, Interpreter, Interrupted, JobSpec
from triage.base.errors import InputError
from triage.base.settings import Configuration, ContainerSettings
from triage.cli.service_setup import detect_runner_host
from triage.investigation.rounds import job_config_for
from workers.job_worker import ExecutorCache
from workers.runner_host import RunnerHost


def test_a_job_does_not_decide_what_it_may_see_or_use(vendors):
    own = {"sandbox": {"readable": ["/data"]}, "limits": {"parallel_runs": 3}}
    own["repositories"] = {UPSTREAM: {"pythons": [vendors.python]}}
    runner_host = detect_runner_host(Configuration.model_validate(own), is_local=False)
    assert list(runner_host.machine.interpreters) == [UPSTREAM]
    asked = {"sandbox": {"enabled": False, "readable": ["/"]}, "profile": {"host_variables": ["*"]}}
    asked = Configuration.model_validate(
        asked | {"limits": {"parallel_runs": 99, "run_seconds": 5, "memory_mib": 1 << 30}}
    )
    place = job_config_for(
        asked, asked.repository(None), runner_host.machine.interpreters[UPSTREAM]
    )
    spec = JobSpec(1, "Observe", {}, place)
    fitted = runner_host.adapt_job(spec).workplace
    assert (fitted.sandbox.enabled, fitted.sandbox.readable) == (True, ("/data",))
    assert (fitted.limits.parallel_runs, fitted.limits.run_seconds) == (3, 5)
    assert fitted.limits.memory_mib is None
    assert not any(fnmatchcase("TRIAGE_RUNNER_TOKEN", p) for p in fitted.profile.host_variables)
    wider = (Interpreter(vendors.python, "3.11.0", folders=(str(Path.home()),)),)
    with pytest.raises(InputError, match="does not offer the interpreter"):
        runner_host.adapt_job(replace(spec, workplace=replace(place, interpreters=wider)))
    with pytest.raises(InputError, match="only on the service's own machine"):
        runner_host.adapt_job(replace(spec, experiment="RunAgent"))
    assert "is not allowed on this host" in runner_host.survey("acme/ci:1").problem


def test_a_surveys_pull_can_be_stopped(tmp_path, monkeypatch):
    docker, pulling = tmp_path / "bin/docker", tmp_path / "pulling"
    docker.parent.mkdir()
    cases = f"image) exit 1;; pull) touch {pulling}; exec sleep 600;;"
    docker.write_text(f'#!/bin/sh\ncase "$1" in {cases} esac\n')
    docker.chmod(0o755)
    monkeypatch.setenv("PATH", f"{docker.parent}:/usr/bin:/bin")
    containers = ContainerSettings(images=("acme/ci:*",), engine="docker")
    configuration = Configuration(containers=containers)
    executors = ExecutorCache(tmp_path, RunnerHost(configuration, None, CPU, True))
    place = job_config_for(
        configuration, configuration.repository(None), (), Placement(image="acme/ci:7")
    )
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(executors(None), JobSpec(VERSION, "Survey", {}, place), None)
        until(lambda: pulling.exists() or job.done())
        executors.interrupt()
        with pytest.raises(Interrupted):
            job.result()

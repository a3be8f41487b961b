"""Check the configuration, the database, the webhook's secret and the model."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from triage.analysis.repair.model.backends import backend_for
from triage.base.errors import InputError
from triage.base.git import git
from triage.base.settings import Configuration, ModelSettings, Settings, first_fault, read_toml
from triage.cli.checks.results import CheckOutcome, CheckResult, run_check
from triage.store.database import FILE_NAME
from triage.store.setup import open_database

SHORTEST_SECRET = 16


def read_configuration(settings: Settings) -> tuple[Configuration, list[CheckResult]]:
    """Read and check triage.toml, keeping the valid part of a faulty file for the other checks."""
    path = settings.config_path
    try:
        document = read_toml(path) if settings.triage_config or path.exists() else {}
    except InputError as error:
        return Configuration(), [CheckResult("configuration", "broken", str(error))]
    configuration, faults = _without_faulty_keys(path, document)
    if faults:
        return configuration, [CheckResult("configuration", "broken", fault) for fault in faults]
    if configuration.served:
        return configuration, [CheckResult("configuration", "ok", str(path))]
    remedy = f"add one to {path}" if path.exists() else "run `triage init OWNER/REPO`"
    detail = f"no repository is named, so the service has nothing to sweep; {remedy}"
    return configuration, [CheckResult("configuration", "warning", detail)]


def _without_faulty_keys(path: Path, document: dict[str, Any]) -> tuple[Configuration, list[str]]:
    """Drop faulty keys until the document is valid. Return it, and the faults."""
    faults: list[str] = []
    while True:
        try:
            return Configuration.model_validate(document), faults
        except ValidationError as error:
            faults.append(first_fault(path, error))
            _drop(document, error.errors()[0]["loc"])


def _drop(table: dict[str, Any], place: Sequence[int | str]) -> None:
    """Delete the faulty key, or the table that lacks a required key."""
    key, rest = str(place[0]), place[1:]
    if rest and isinstance(table[key], dict) and rest[0] in table[key]:
        _drop(table[key], rest)
    else:
        del table[key]


def check_installation(settings: Settings, configuration: Configuration) -> list[CheckResult]:
    """Check git, the database, the webhook's secret and the model."""
    return [
        *run_check("git", lambda: ("ok", git(settings.home.parents[-1], "--version").strip())),
        *run_check("database", _database, settings),
        *run_check("webhook", _webhook, settings, configuration),
        *run_check("model", _model, configuration.model),
    ]


def _database(settings: Settings) -> CheckOutcome:
    with open_database(settings.home, settings.database_url):
        return "ok", "PostgreSQL" if settings.database_url else str(settings.home / FILE_NAME)


def _webhook(settings: Settings, configuration: Configuration) -> CheckOutcome:
    polling = f"GitHub is polled every {configuration.service.poll_seconds:g} seconds"
    if settings.triage_webhook_secret is None:
        return "ok", f"none, as TRIAGE_WEBHOOK_SECRET is not set; {polling}"
    if len(settings.triage_webhook_secret.get_secret_value().strip()) < SHORTEST_SECRET:
        remedy = "set it, here and on GitHub, to what `openssl rand -hex 32` prints"
        return "warning", f"TRIAGE_WEBHOOK_SECRET is short enough to be guessed; {remedy}"
    return "ok", f"TRIAGE_WEBHOOK_SECRET is set, and {polling} too"


def _model(model: ModelSettings) -> Iterator[CheckOutcome]:
    if not model.configured:
        yield "ok", "none, so only the recipes write patches"
        return
    backend_for(model)
    if model.name:
        from triage.analysis.repair.model.hosted import connect

        connect(model)
        yield "ok", f"{model.name} is set up; it was not asked anything, which would cost money"
    elif program := shutil.which(model.command[0]):
        yield "ok", f"{program} is there; it was not run"
    else:
        yield "broken", f"there is no program {model.command[0]}; correct model.command"

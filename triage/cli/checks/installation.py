"""Check the configuration, the database, the webhook's secret and the model."""

import shutil
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from triage.analysis.repair.model.backends import backend_for
from triage.base.errors import InputError
from triage.base.git import git
from triage.base.settings import Configuration, ModelSettings, Settings
from triage.cli.checks.results import Finding, Verdict, checked
from triage.store.database import FILE_NAME
from triage.store.setup import open_database

SHORTEST_SECRET = 16


def read_configuration(settings: Settings) -> tuple[Configuration, list[Finding]]:
    """With as much of a faulty file as is valid, so that the other checks still mean something."""
    path = settings.triage_config or settings.home / "triage.toml"
    try:
        configuration = settings.configuration()
    except InputError as error:
        try:
            configuration, faults = _salvaged(tomllib.loads(path.read_text("utf-8-sig")))
        except (OSError, ValueError):
            configuration, faults = Configuration(), []
        details = [f"{path}: {fault}; see docs/configuration.md" for fault in faults]
        return configuration, [
            Finding("configuration", "broken", detail) for detail in details or [str(error)]
        ]
    if configuration.served:
        return configuration, [Finding("configuration", "ok", str(path))]
    remedy = f"add one to {path}" if path.exists() else "run `triage init OWNER/REPO`"
    detail = f"no repository is named, so the service has nothing to sweep; {remedy}"
    return configuration, [Finding("configuration", "warning", detail)]


def _salvaged(document: dict[str, Any]) -> tuple[Configuration, list[str]]:
    faults: list[str] = []
    while True:
        try:
            return Configuration.model_validate(document), faults
        except ValidationError as error:
            fault = error.errors()[0]
            faults.append(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}")
            _drop(document, fault["loc"])


def _drop(table: dict[str, Any], place: Sequence[int | str]) -> None:
    """The faulty key, or the table that lacks a key."""
    key, rest = str(place[0]), place[1:]
    if rest and isinstance(table[key], dict) and rest[0] in table[key]:
        _drop(table[key], rest)
    else:
        del table[key]


def check_installation(settings: Settings, configuration: Configuration) -> list[Finding]:
    return [
        *checked("git", lambda: ("ok", git(settings.home.parents[-1], "--version").strip())),
        *checked("database", lambda: _database(settings)),
        *checked("webhook", lambda: _webhook(settings, configuration)),
        *checked("model", lambda: _model(configuration.model)),
    ]


def _database(settings: Settings) -> Verdict:
    with open_database(settings.home, settings.database_url):
        return "ok", "PostgreSQL" if settings.database_url else str(settings.home / FILE_NAME)


def _webhook(settings: Settings, configuration: Configuration) -> Verdict:
    polling = f"GitHub is polled every {configuration.service.poll_seconds:g} seconds"
    if settings.triage_webhook_secret is None:
        return "ok", f"none, as TRIAGE_WEBHOOK_SECRET is not set; {polling}"
    if len(settings.triage_webhook_secret.get_secret_value().strip()) < SHORTEST_SECRET:
        remedy = "set it, here and on GitHub, to what `openssl rand -hex 32` prints"
        return "warning", f"TRIAGE_WEBHOOK_SECRET is short enough to be guessed; {remedy}"
    return "ok", f"TRIAGE_WEBHOOK_SECRET is set, and {polling} too"


def _model(model: ModelSettings) -> Iterator[Verdict]:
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

"""The manual keeps up with the code."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from triage.analysis.facts.stages import NEXT, Event
from triage.base.section import Section
from triage.base.settings import Configuration
from triage.cli.app import build_app

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
MANUAL = "\n".join(PAGES.values())


def test_the_diagram_is_the_transition_table():
    drawn = set(re.findall(r"(\w+) --> (\w+): (\S+)", PAGES[ROOT / "docs/architecture.md"]))
    assert drawn == {
        (old.replace("-", "_"), new.replace("-", "_"), event)
        for (old, event), new in NEXT.items()
        if event not in (Event.QUEUED, Event.STARTED, Event.CONCLUDED, Event.STOPPED)
    }


@pytest.mark.parametrize("section", Section.__subclasses__(), ids=lambda kind: kind.__name__)
def test_every_setting_is_documented(section):
    assert [
        name for name in section.model_fields if not re.search(rf"[`\[.\n]{name}\b", MANUAL)
    ] == []


def test_configuration_examples_are_valid():
    examples = re.findall("```toml\n(.*?)```", MANUAL, re.DOTALL)
    assert examples
    for example in examples:
        assert Configuration.model_validate(tomllib.loads(example)) != Configuration()


def test_commands_and_their_options_exist():
    commands = get_command(build_app()).commands
    lines = re.findall(
        r"^(?:\$ |    )?(?:\.venv/bin/)?triage (\w+ .*)",
        "\n".join(re.findall("```(?:sh|console)\n(.*?)```", MANUAL.replace("\\\n", ""), re.DOTALL)),
        re.MULTILINE,
    )
    assert lines
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        options = {o for each in commands[name].params for o in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"

"""Reading triage.toml."""

import pytest

from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.cli.checks.installation import read_configuration

TEXT = '[runner]\r\nname = "café"\r\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_by_a_windows_editor_reads_the_same(tmp_path, encoding):
    settings = Settings(triage_config=tmp_path / "triage.toml")
    settings.config_path.write_bytes(TEXT.encode(encoding))
    assert settings.configuration().runner.name == "café"
    assert read_configuration(settings)[0] == settings.configuration()


def test_other_encodings_are_refused_and_not_misread(tmp_path):
    settings = Settings(triage_config=tmp_path / "triage.toml")
    settings.config_path.write_bytes(TEXT.encode("windows-1252"))
    with pytest.raises(InputError, match="is not UTF-8"):
        settings.configuration()

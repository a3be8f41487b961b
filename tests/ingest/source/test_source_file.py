import pytest

from triage.ingest.source.source_file import CannotEdit, SourceFile, parse_for_editing

HALF_BROKEN = "def test_a():\n    x = (1 +)\n\ndef test_b():\n    assert 1\n"


def test_a_parse_error_is_recorded_and_the_other_functions_remain():
    source = SourceFile("test_a.py", HALF_BROKEN)
    assert "line 2" in source.error
    assert "test_a" not in source.definitions
    assert source.definitions["test_b"].node.lineno == 4


@pytest.mark.parametrize("text", [HALF_BROKEN, "x = '\0'\n"])
def test_a_file_that_does_not_parse_is_neither_edited_nor_half_read_by_the_gate(text):
    with pytest.raises(CannotEdit, match="does not parse"):
        parse_for_editing("test_a.py", text)
    exact = SourceFile("test_a.py", text, exact=True)
    assert exact.error
    assert exact.tree.body == []


def test_an_exact_parse_follows_the_coding_line():
    source = SourceFile("a.py", "# coding: latin-1\nNAME = 'caf\udce9'\n", exact=True)
    assert source.constants["NAME"].value == "café"


def test_positions_count_characters_however_the_file_was_saved():
    source = SourceFile("a.py", "\ufeffx = 1\r\ny = ['é', '\udce9', z]\r\n")
    assert source.error is None
    assert [source.code(item) for item in source.constants["y"].elts] == ["'é'", "'\udce9'", "z"]

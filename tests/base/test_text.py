"""Decoding files and log lines, and removing terminal codes."""

import pytest

from triage.base.text import decode, decode_line, printable, to_utf8, without_colour

TEXT = "assert größe == 2 ± 1e-06 \x1b[31m“€”\x1b[0m 🚨\r\n"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_reads_the_same_whole_or_in_chunks(encoding):
    raw = TEXT.encode(encoding)
    chunks = (raw[start : start + 5] for start in range(0, len(raw), 5))

    assert decode(raw) == TEXT
    assert b"".join(to_utf8(chunks)) == TEXT.encode()


def test_streaming_does_not_read_ahead():
    chunks = iter([TEXT.encode("utf-16"), b"second"])

    assert next(to_utf8(chunks)) == TEXT.encode()
    assert list(chunks) == [b"second"]


def test_a_patch_keeps_bytes_that_are_not_utf8():
    raw = "-größe\r\n".encode("latin-1") + "+größe\n".encode()

    assert decode(raw, "surrogateescape").encode(errors="surrogateescape") == raw


def test_truncated_utf16_is_still_read():
    assert decode("diff".encode("utf-16")[:-1], "surrogateescape") == "dif\ufffd"


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252"])
@pytest.mark.parametrize("line", ["", "plain", "°C", "“größe” ± €5", "<meta charset='koi8-r'> é"])
def test_a_log_line_may_be_utf8_or_windows_1252(line, encoding):
    assert decode_line(line.encode(encoding)) == line


def test_a_line_in_no_known_encoding_keeps_its_ascii():
    assert decode_line(b"\x81\x8d FAILED").endswith(" FAILED")


def test_terminal_codes_are_removed():
    link = "\x1b]8;;https://example.com\x1b\\docs\x1b]8;;\x07"

    assert without_colour(f"\x1b[1;31mFAILED\x1b[0m\x1b[K {link}") == "FAILED docs"
    assert printable("a\x1b[2J\x1b\x07\u202eb") == "ab"


def test_an_empty_line_is_empty_and_logs_no_warning(caplog):
    assert (decode_line(b""), caplog.records) == ("", [])

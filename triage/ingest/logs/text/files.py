"""Open a saved log, however it was compressed or encoded, as blocks of whole UTF-8 lines."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, cast

from triage.base.errors import InputError
from triage.base.text import to_utf8

BLOCK_BYTES = 256 << 10
MOST_BYTES = 8 << 30
MOST_LINE_BYTES = 16 << 20
MOST_MEMBERS = 20_000
# Real logs shrink 10 to 50 times; deflate's ceiling, which a bomb sits at, is about 1,000.
MOST_EXPANSION = 200
FREE_EXPANSION_BYTES = 64 << 20

_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_COMPRESSIONS = {
    b"\xfd7zXZ": "xz",
    b"BZh91AY": "bzip2",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"7z\xbc\xaf": "7z",
}


@dataclass(frozen=True)
class LogFile:
    """One text file being streamed: the given file itself, or a `member` of a zip archive."""

    member: str | None
    head: bytes
    chunks: Iterator[bytes]


class _SizeLimit:
    """Counts decompressed bytes, so that a zip bomb is refused early."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._left = MOST_BYTES
        if path.is_file():
            size = path.stat().st_size
            self._left = min(MOST_BYTES, FREE_EXPANSION_BYTES + MOST_EXPANSION * size)
            self.check(size)

    def check(self, size: int) -> None:
        if size > self._left:
            raise InputError(
                f"{self._path} holds more than {MOST_BYTES >> 30} GiB or unpacks to over "
                f"{MOST_EXPANSION} times its size; pass the failing job's log alone, unpacked"
            )

    def chunks(self, stream: IO[bytes]) -> Iterator[bytes]:
        while True:
            try:
                chunk = stream.read(BLOCK_BYTES)
            except Exception as error:  # The decompressors' errors share no base class.
                raise _damaged(self._path, error) from None
            if not chunk:
                return
            self.check(len(chunk))
            self._left -= len(chunk)
            yield chunk


def open_logs(path: Path) -> Iterator[LogFile]:
    """Yield each text file at `path`. Read one to its end before asking for the next."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; give the path of a log") from None
    with stream:
        limit = _SizeLimit(path)
        magic = stream.peek(8)[:8]
        if magic.startswith(_ZIP):
            yield from _members(path, stream, limit)
            return
        for signature, compression in _OTHER_COMPRESSIONS.items():
            if magic.startswith(signature):
                raise InputError(f"{path} is packed with {compression}; unpack it first")
        log_file = _log_file(None, _unpacked(stream, magic), limit)
        if log_file is None:
            raise InputError(f"{path} is not text; give a log, JUnit XML, or a gzip or zip of them")
        if not log_file.head:
            raise InputError(f"{path} is empty; download the log again")
        yield log_file


def blocks_in(path: Path) -> Iterator[bytes]:
    """Yield all the text in a saved file as blocks of whole lines, each ending with a line feed."""
    return (block[1:] for log in open_logs(path) for block in line_blocks(log.chunks))


def line_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup `chunks` into blocks that begin and end with a line feed, which neighbours share."""
    rest = b"\n"
    for chunk in chunks:
        last = chunk.rfind(b"\n")
        if last >= 0:
            yield _plain_spaces(b"".join((rest, memoryview(chunk)[: last + 1])))
            rest = chunk[last:]
            continue
        rest += chunk
        if len(rest) > MOST_LINE_BYTES:
            raise InputError(
                f"the log has a line of over {MOST_LINE_BYTES >> 20} MiB; "
                "shorten it first, as with `cut -c1-1000000`"
            )
    if len(rest) > 1:
        yield _plain_spaces(rest + b"\n")


def _plain_spaces(block: bytes) -> bytes:
    """Replace the no-break spaces that text copied from a web page has."""
    return block.replace(b"\xc2\xa0", b" ") if b"\xa0" in block else block


def _members(path: Path, stream: IO[bytes], limit: _SizeLimit) -> Iterator[LogFile]:
    import zipfile

    try:
        with zipfile.ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if len(members) > MOST_MEMBERS:
                raise InputError(f"{path} holds over {MOST_MEMBERS} files; pass one job's logs")
            limit.check(sum(member.file_size for member in members))
            for member in sorted(members, key=lambda member: _order(member.filename)):
                # zipfile unpacks the other methods without a bound on memory.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError(f"{path} is not packed with deflate; unpack it first")
                with archive.open(member) as opened:
                    magic = cast(zipfile.ZipExtFile, opened).peek(2)[:2]
                    log_file = _log_file(member.filename, _unpacked(opened, magic), limit)
                    if log_file:
                        yield log_file
    except (zipfile.BadZipFile, RuntimeError, ValueError, OSError, EOFError, zlib.error) as error:
        raise _damaged(path, error) from None


def _order(name: str) -> tuple[int, str]:
    """Return a key that sorts files before the folders beside them, and `2_` before `10_`."""
    return name.count("/"), re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"cannot unpack {path} ({error}); download it again")


def _unpacked(stream: IO[bytes], magic: bytes) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if magic.startswith(_GZIP) else stream


def _log_file(member: str | None, stream: IO[bytes], limit: _SizeLimit) -> LogFile | None:
    """Start streaming a file, or return None if it is binary."""
    chunks = to_utf8(limit.chunks(stream))
    head = next(chunks, b"")
    if _is_binary(head[:4096]):
        return None
    chunks = chain([head], chunks)
    if b"\r" in head and b"\n" not in head.rstrip():
        chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
    return LogFile(member, head, chunks)


def _is_binary(sample: bytes) -> bool:
    control = bytes([*range(7), *range(14, 27), *range(28, 32)])
    controls = len(sample) - len(sample.translate(None, control))
    # Other data that starts with a zero byte passes for UTF-16, and gives next to no ASCII.
    is_garbled = len(sample.decode("ascii", "ignore")) < len(sample) // 20
    return is_garbled or controls > 4 + len(sample) // 20

# SPDX-License-Identifier: GPL-2.0-only
"""Each form in which perf saves a recording, as one plain run of records."""

import contextlib
import shutil
import struct
import sys
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

from harness.core.errors import InputError
from harness.core.packed import require_likely_size, unpacking
from harness.samples.header import (
    DESCRIBING_RECORDS,
    MAGICS,
    START_SIZE,
    MalformedData,
    check_start,
    read_header,
)
from harness.samples.records import BadRecord

RECORD = struct.Struct("<IHH")
LAST_TYPE = 127

_TRACING_DATA, _AUXTRACE, _COMPRESSED, _COMPRESSED_PADDED = 66, 71, 81, 83
_BLOCK = 1 << 20


def size_of_what_follows(kind: int, body: bytes) -> int:
    """Two kinds of record are followed by data that their own size leaves out."""
    if kind == _TRACING_DATA:
        return -(-int.from_bytes(body[:4], "little") // 8) * 8
    return int.from_bytes(body[:8], "little") if kind == _AUXTRACE else 0


class Container:
    """The records lie at `header.data` in `plain`, which for most forms is a temporary copy."""

    def __init__(self, path: Path) -> None:
        self._name = path
        self._copies: list[Path] = []
        weakref.finalize(self, _remove, self._copies)
        head = path / "data" if path.is_dir() else path
        self.plain = self._unpacked(head)
        with opened(self.plain) as file:
            self.header = read_header(file, path)
        if self.header.is_piped or self.header.is_compressed or self.header.has_parts:
            self._flatten(self._parts(head) if self.header.has_parts else [])
        if not self.header.events:
            raise MalformedData(path, self.header.data.start, "the file describes no event")

    def _unpacked(self, path: Path) -> Path:
        if path.is_file():
            with opened(path) as file:
                if file.read(8) in MAGICS:
                    return path
        with opened(path) as file, self._new_copy() as copy:
            try:
                with unpacking(file, path) as unpacked:
                    copy.write(start := unpacked.read(START_SIZE))
                    check_start(start, self._name)
                    shutil.copyfileobj(unpacked, copy)
            except InputError:
                raise
            except Exception as error:  # Each format's library has errors of its own.
                raise InputError(f"cannot read {path}: {error}") from error
        return self._copies[-1]

    def _parts(self, head: Path) -> list[Path]:
        numbers = [file.suffix[1:] for file in head.parent.glob("data.*")]
        count = sum(map(str.isdecimal, numbers))
        if not count:
            raise InputError(f"{head} is of a --threads recording, and no data.0 lies beside it")
        return [head.with_name(f"data.{number}") for number in range(count)]

    def _flatten(self, parts: list[Path]) -> None:
        header = self.header
        spans = [(self.plain, header.data), *((part, None) for part in parts)]
        described: list[tuple[int, bytes, int]] = []
        with self._new_copy() as copy:
            for path, span in spans:
                name = self._name if span else path
                with opened(path) as file:
                    for offset, record in _inflated(file, span or range(path.stat().st_size), name):
                        if header.is_piped and record[0] in DESCRIBING_RECORDS:
                            described.append((record[0], record[8:], offset))
                        else:
                            copy.write(record)
            header.data = range(copy.tell())
        self.plain = self._copies[-1]
        # Some versions of perf send the features before the events that they speak of.
        for kind, body, offset in sorted(
            described, key=lambda entry: entry[0] != DESCRIBING_RECORDS[0]
        ):
            try:
                header.note(kind, body)
            except BadRecord as problem:
                raise MalformedData(
                    self._name, offset, f"a type {kind} record: {problem}"
                ) from None

    @contextlib.contextmanager
    def _new_copy(self) -> Iterator[IO[bytes]]:
        with tempfile.NamedTemporaryFile(prefix="perfproof-", delete=False) as copy:
            self._copies.append(Path(copy.name))
            yield copy


def opened(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _remove(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def _records(file: BinaryIO, span: range, name: object) -> Iterator[tuple[int, bytes]]:
    """Each with its offset. One that trace data follows is passed over, with that data."""
    offset = span.start
    while offset < span.stop:
        file.seek(offset)
        head = file.read(RECORD.size)
        kind, _, size = RECORD.unpack(head.ljust(RECORD.size, b"\0"))
        body = file.read(max(0, size - RECORD.size))
        following = size_of_what_follows(kind, body)
        if size < RECORD.size or offset + size + following > span.stop or not 0 < kind <= LAST_TYPE:
            problem = f"a record of type {kind} and {size} bytes, with {span.stop - offset} left"
            raise MalformedData(name, offset, problem)
        if not following:
            yield offset, head + body
        offset += size + following


def _inflated(file: BinaryIO, span: range, name: object) -> Iterator[tuple[int, bytes]]:
    """The compressed records of a file are one zstd stream, cut at any byte."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    stream, pending, offset = zstd.ZstdDecompressor(), b"", span.start
    inflated = 0
    for offset, record in _records(file, span, name):
        if record[0] not in (_COMPRESSED, _COMPRESSED_PADDED):
            yield offset, record
            continue
        packed = record[8:]
        if record[0] == _COMPRESSED_PADDED:
            packed = packed[8:][: int.from_bytes(packed[:8], "little")]
        while packed or not (stream.needs_input or stream.eof):
            if stream.eof:
                stream = zstd.ZstdDecompressor()
            try:
                pending += stream.decompress(packed, _BLOCK)
            except zstd.ZstdError as error:
                raise MalformedData(name, offset, f"a compressed record: {error}") from None
            packed, at = stream.unused_data if stream.eof else b"", 0
            while at + RECORD.size <= len(pending):
                size = RECORD.unpack_from(pending, at)[2]
                if size < RECORD.size:
                    raise MalformedData(name, offset, f"it unpacks to a record of {size} bytes")
                if at + size > len(pending):
                    break
                yield offset, pending[at : at + size]
                at += size
            pending = pending[at:]
            require_likely_size(name, offset + len(record), inflated := inflated + at)
    if pending:
        raise MalformedData(name, offset, "the compressed data ends within a record")

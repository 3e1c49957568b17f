# SPDX-License-Identifier: GPL-2.0-only
"""A user's script, and the interpreter that it names."""

import pytest

from harness.core.errors import InputError
from harness.user.command import UserCommand


def words_for(tmp_path, text):
    (tmp_path / "script").write_bytes(text)
    return UserCommand("arm64", ["./script"], [tmp_path / "script"]).words


@pytest.mark.parametrize("line", [b"#!/bin/sh", b"#! /usr/bin/env sh", b"#!/usr/bin/awk -f", b"ls"])
def test_a_script_for_busybox_is_taken(tmp_path, line):
    assert words_for(tmp_path, line + b"\n") == ["/root/script"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b"#!/bin/bash", "needs the interpreter /bin/bash"),
        (b"#!/usr/bin/env python3", "needs the interpreter python3"),
        (b"#!/bin/sh\r", "has CRLF line ends, .* its interpreter /bin/sh"),
        (b"\xef\xbb\xbf#!/bin/sh", "byte order mark"),
    ],
)
def test_a_missing_interpreter_is_named(tmp_path, line, complaint):
    with pytest.raises(InputError, match=complaint):
        words_for(tmp_path, line + b"\n")

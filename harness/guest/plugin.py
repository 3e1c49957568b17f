# SPDX-License-Identifier: GPL-2.0-only
"""The pytest plugin. It imports nothing more until --perfproof-target is given."""

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from harness.build.artifacts import Artifacts
    from harness.guest.guest import Guest
    from harness.guest.session import Session
    from harness.guest.witness import Witness, Witnessed

_MARKERS = (
    "cpu(name): boot this one of the target's CPUs",
    "needs(register=, config=, source=(path, text)): skip on a user's kernel that lacks this",
    "known_bug(symptom, reason): a kernel bug, expected to fail with exactly this symptom",
    "may_crash: can bring down a faulty kernel",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("perfproof", "perfproof; the kernel options are the command's").addoption
    add("--perfproof-target", metavar="TARGET", help="build this target for the guest fixture")
    add("--perfproof-out", type=Path, metavar="DIR", help="where results.json and evidence go")
    add("--perfproof-check", action="append", default=[], metavar="NAME", help="run only this")
    add(
        "--perfproof-guests",
        choices=("shared", "booted", "restored"),
        default="shared",
        help="or a new guest for each check, booted or restored from a snapshot",
    )
    add("--perfproof-ssh", metavar="USER@HOST", help="use this machine in place of QEMU")
    add("--perfproof-ssh-config", type=Path, metavar="FILE")
    add("--perfproof-may-crash", action="store_true")
    add("--perfproof-kernel", type=Path, metavar="DIR|TARBALL")
    add("--perfproof-rev", metavar="REV")
    add("--perfproof-patch", type=Path, action="append", default=[], metavar="FILE")
    add("--perfproof-with", action="append", default=[], metavar="TOPIC")
    add("--perfproof-without", action="append", default=[], metavar="TOPIC")
    add("--perfproof-no-fixes", action="store_true")
    add("--perfproof-mailed", type=Path, metavar="DIR")
    add("--perfproof-kconfig", action="append", default=[], metavar="FILE|CONFIG_X=y")


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    if config.getoption("perfproof_target"):
        from harness.guest.session import start_session

        start_session(config)


def _session(request: pytest.FixtureRequest) -> "Session":
    session: Session | None = request.config.pluginmanager.get_plugin("perfproof-session")
    if session is None:
        pytest.fail("this test needs a kernel: pass --perfproof-target TARGET", pytrace=False)
    return session


@pytest.fixture(scope="session")
def artifacts(request: pytest.FixtureRequest) -> "Artifacts":
    """What was built for the target."""
    return _session(request).artifacts


@pytest.fixture
def guest(request: pytest.FixtureRequest) -> "Guest":
    """A healthy guest, shared with other checks. A kernel fault fails the check."""
    return _session(request).shared_guest(request.node)


@pytest.fixture
def boot(request: pytest.FixtureRequest) -> "Iterator[Callable[..., Guest]]":
    """boot(cpu="default", arguments=[...], **spec) starts a guest for this check alone."""
    session = _session(request)
    yield lambda *args, **kwargs: session.private_guest(request.node, *args, **kwargs)
    session.pool.end_check()


@pytest.fixture(scope="session")
def _perfproof_witness(
    artifacts: "Artifacts", tmp_path_factory: pytest.TempPathFactory
) -> "Witness":
    from harness.guest.witness import Witness

    return Witness(artifacts, tmp_path_factory.mktemp("perfproof") / "cpu.log", keep_calls=True)


@pytest.fixture
def witness(request: pytest.FixtureRequest, _perfproof_witness: "Witness") -> "Witnessed":
    """A shared guest whose CPU keeps a log; witness.check(argv) judges any program by it."""
    return _session(request).witnessed_guest(request.node, _perfproof_witness)

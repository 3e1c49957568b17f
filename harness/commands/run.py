# SPDX-License-Identifier: GPL-2.0-only
"""perfproof run: one command in a fresh guest. What a warm run does not need is imported late."""

import tempfile
from pathlib import Path
from typing import Any

import click

from harness.commands._options import command_options, request_options
from harness.inputs.options import MACHINE_FIELDS
from harness.inputs.request import RunRequest
from harness.user.command import UserCommand
from harness.vm.machine import VirtualMachine
from harness.vm.shortcut import Shortcut


@click.command("run")
@click.argument("target")
@request_options(*MACHINE_FIELDS)
@command_options
def command(request: RunRequest, **user_command: Any) -> int:
    """Run one command in a fresh guest.

    Exits with the command's status, or with 125 where there is none.
    """
    user = UserCommand(request.target, **user_command)
    changes = user.with_room(request).machine_changes()
    shortcut = Shortcut(request.target, request.kernel, request.cpu, changes)
    if not (spec := shortcut.recall()):
        from harness.user.preparing import prepare_for
        from harness.vm.boot import boot_spec
        from harness.vm.snapshot import with_snapshot

        request, artifacts = prepare_for(user, request, mend_perf=True)
        spec = with_snapshot(boot_spec(artifacts, request.cpu, request=request))
        shortcut.remember(spec, artifacts.stand_ins)
    with (
        tempfile.TemporaryDirectory(prefix="perfproof-") as folder,
        VirtualMachine(spec, Path(folder, "console.log"), notes_events=True) as machine,
    ):
        user.install(machine)
        return user.run_and_finish(machine)

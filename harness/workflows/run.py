# SPDX-License-Identifier: GPL-2.0-only
"""perfproof run: one command in a fresh guest. What a warm run does not need is imported late."""

from harness.guest.shortcut import Shortcut
from harness.inputs.request import RunRequest
from harness.services.user_command import UserCommand, run_with_our_streams


def run_one_command(request: RunRequest, command: UserCommand) -> int:
    words, files = command.for_guest(request.target)
    if root := command.own_root(request.target):
        request = root.with_room(request)
    shortcut = Shortcut(request.target, request.kernel, request.cpu, request.machine_changes())
    if not (spec := shortcut.recall()):
        from harness.guest.boot import boot_spec
        from harness.services.sources import build_request
        from harness.vm.snapshot import with_snapshot

        artifacts = build_request(request)
        spec = with_snapshot(boot_spec(artifacts, request.cpu, request=request))
        shortcut.remember(spec, artifacts.stand_ins)
    return run_with_our_streams(spec, words, files, command.timeout, command.fetches, root)

# SPDX-License-Identifier: GPL-2.0-only
"""What the guest of a user's command has beyond the one that checks get."""

from dataclasses import replace

from harness.bugs.record import load_bug
from harness.build.artifacts import Artifacts, build_perfs
from harness.build.fixing import add_fixes
from harness.build.image import build_image
from harness.build.userland import build_busybox
from harness.core.store import Store
from harness.inputs.request import RunRequest
from harness.user.command import UserCommand
from harness.user.modules import with_modules
from harness.vm.prepare import build_request

# Bugs of the perf tool that spoil its everyday use.
_FIXES_FOR_PERF = ("perf-stat-duration",)


def prepare_for(
    user: UserCommand, request: RunRequest, *, mend_perf: bool
) -> tuple[RunRequest, Artifacts]:
    """The request comes back with the memory that the user's root and the modules take."""
    roomy = user.with_room(request)
    artifacts = build_request(roomy)
    # Whoever names a source wants that source's perf.
    if mend_perf and not (request.kernel.kernel or request.kernel.plain):
        artifacts = with_mended_perf(Store(), artifacts, is_full=request.perf == "full")
    return with_modules(roomy, artifacts, request.memory)


def with_mended_perf(store: Store, artifacts: Artifacts, is_full: bool = False) -> Artifacts:
    target, ready = artifacts.target, artifacts.ready
    tree, _ = add_fixes(artifacts.tree, [*map(load_bug, _FIXES_FOR_PERF)])
    programs = artifacts.programs | build_perfs(store, tree, target, is_full)
    busybox, drivers = build_busybox(store, target.abi), ready.modules if ready else ()
    image = build_image(store, busybox, programs, artifacts.kernel.parent, drivers)
    return replace(artifacts, programs=programs, image=image)

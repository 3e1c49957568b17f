# SPDX-License-Identifier: GPL-2.0-only
"""A booted guest, kept in the store, from which any number of fresh ones start."""

import contextlib
import shutil
import socket
import time
from dataclasses import replace
from pathlib import Path

from qemu.qmp import QMPError
from qemu.qmp.legacy import QEMUMonitorProtocol

from harness.core.errors import HostError
from harness.core.progress import say
from harness.core.store import Store
from harness.vm.machine import VirtualMachine
from harness.vm.qemu import (
    SNAPSHOT_CONSOLE,
    SNAPSHOT_DEVICES,
    BootSpec,
    firmware_files,
    qemu_command,
    ram_in_file,
)

_SAVE_LIMIT = 60


class _CannotSave(HostError):
    pass


class _AwaitingKeys(VirtualMachine):
    def _start(self) -> None:
        self._start_qemu()
        self._wait_for_init("perfproof: waiting for keys")


def with_snapshot(spec: BootSpec, store: Store | None = None) -> BootSpec:
    """The same guest, restored in place of booted where that can be done."""
    # A plugin has to see the boot, and what is behind a descriptor is not saved.
    if spec.descriptors or "-plugin" in spec.arguments:
        return spec
    store = store or Store()
    try:
        entry = store.get("snapshot", snapshot_inputs(spec, store), lambda new: _save(spec, new))
    except _CannotSave as error:
        say(f"no snapshot, so the guest boots: {error}")
        return spec
    return replace(spec, snapshot=entry)


def snapshot_inputs(spec: BootSpec, store: Store) -> dict[str, object]:
    # The command has the paths, and a path in the store is the hash of what is there.
    booted = (spec.qemu, spec.kernel, spec.image)
    return {
        "command": qemu_command(spec, spec.image, 0, 0),
        "files": [path for path in booted if not path.is_relative_to(store.root / "store")],
        "firmware": firmware_files(spec),
        "recipe": [Path(__file__), Path(__file__).with_name("qemu.py")],
    }


def _save(spec: BootSpec, entry: Path) -> None:
    # QEMU would die of SIGBUS when the guest touched a page that the disk has no room for.
    if shutil.disk_usage(entry).free < spec.memory_mib << 20:
        raise _CannotSave(f"the cache's disk has less than {spec.memory_mib} MiB free")
    monitor, far = socket.socketpair()
    control = ("-chardev", f"socket,id=qmp,fd={far.fileno()}", "-mon", "qmp,mode=control")
    arguments = (*spec.arguments, *ram_in_file(spec, entry, "share=on"), *control)
    template = replace(spec, arguments=arguments, descriptors=(far.fileno(),))
    with monitor, far, _AwaitingKeys(template, entry / SNAPSHOT_CONSOLE) as machine:
        far.close()
        try:
            _migrate(monitor, entry / SNAPSHOT_DEVICES, _SAVE_LIMIT * spec.patience)
        except (QMPError, TimeoutError) as error:
            raise _CannotSave(f"{error} {machine.qemu_output}") from None
        # A restored guest's console starts after this, so nobody would see it later.
        if fault := machine.console.fault():
            raise fault


def _migrate(monitor: socket.socket, file: Path, limit: float) -> None:
    deadline = time.monotonic() + limit
    with contextlib.closing(QEMUMonitorProtocol(monitor)) as qmp:
        qmp.settimeout(limit)
        qmp.connect()
        qmp.cmd("migrate", uri=f"file:{file}")
        while (state := qmp.cmd_raw("query-migrate")["return"]).get("status") != "completed":
            if state.get("status") == "failed" or time.monotonic() > deadline:
                raise _CannotSave(state.get("error-desc", "QEMU did not finish saving"))
            time.sleep(0.005)

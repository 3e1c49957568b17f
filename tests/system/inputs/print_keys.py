# SPDX-License-Identifier: GPL-2.0-only
"""Print the cache key of each of arm64's outputs, and build none of them."""

import json
import sys

from harness.build.artifacts import build_target
from harness.core.store import Store, digest
from harness.guest.shortcut import Shortcut
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target
from harness.vm.qemu import BootSpec
from harness.vm.snapshot import snapshot_inputs

keys = {}


class KeysOnly(Store):
    def get(self, name, inputs, make):
        # A patched tree's identity is found by applying the patches.
        if name == "tree" or name.startswith("tarball"):
            return super().get(name, inputs, make)
        keys[name] = digest(inputs)
        return self.root / "store" / f"{name}-{keys[name]}"


store, choice = KeysOnly(), KernelChoice(kconfigs=tuple(sys.argv[1:]))
keys["shortcut"] = digest(Shortcut("arm64", choice, "default")._inputs)
built = build_target(load_target("arm64"), choice, store)
target = built.target
spec = BootSpec(
    *(built.qemu, target.machine, target.cpus["default"], built.kernel, built.image),
    *(target.console, target.cmdline, target.qemu_arguments),
)
keys["snapshot"] = digest(snapshot_inputs(spec, store))
print(json.dumps(keys))

# SPDX-License-Identifier: GPL-2.0-only
"""Print the cache key of each of arm64's outputs, and build none of them.

The arguments are config fragments, or --shortcut for that key alone.
"""

import json
import sys

from harness.core.store import Store, digest
from harness.inputs.choice import KernelChoice
from harness.vm.qemu import BootSpec
from harness.vm.shortcut import Shortcut


class KeysOnly(Store):
    def get(self, name, inputs, make):
        # A patched tree's identity is found by applying the patches.
        if name == "tree" or name.startswith("tarball"):
            return super().get(name, inputs, make)
        keys[name] = digest(inputs)
        return self.root / "store" / f"{name}-{keys[name]}"


def note_outputs():
    from harness.build import artifacts
    from harness.inputs.targets import load_target
    from harness.vm.snapshot import snapshot_inputs

    store, target = KeysOnly(), load_target("arm64")
    # There is no vmlinux to read it from.
    artifacts.release_of = str
    built = artifacts.build_target(target, choice, store)
    spec = BootSpec(
        *(built.qemu, target.machine, target.cpus["default"], built.kernel, built.image),
        *(target.console, target.cmdline, target.qemu_arguments),
    )
    keys["snapshot"] = digest(snapshot_inputs(spec, store))


choice = KernelChoice(kconfigs=tuple(word for word in sys.argv[1:] if word != "--shortcut"))
keys = {"shortcut": digest(Shortcut("arm64", choice, "default")._inputs)}
if "--shortcut" not in sys.argv:
    note_outputs()
print(json.dumps(keys))

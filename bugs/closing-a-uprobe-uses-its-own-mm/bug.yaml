# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Closing a uprobe looks for its trampoline in the wrong process
severity: high
trigger: A user who may set uprobes
kernels: {from: "6.18", to: "7.1"}
seen: [6.18.15]
targets: [x86-cet]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/169328645663bae30e9abad4012d52441e085a71
  credit: Jiri Olsa
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: arch/x86/kernel/uprobes.c
    has: "__in_uprobe_trampoline(struct mm_struct *mm"
effect: |
  A task exits with the last descriptor of a uprobe on a five-byte NOP, which another process has hit.
  The kernel dereferences NULL.
cause: |
  `__in_uprobe_trampoline()` searches `current->mm`, and not the one that the probe is removed from.
symptoms:
  - checks: [explore]
    message: >-
      kernel fault in {function:word}+{}/{}: BUG: kernel NULL pointer dereference, address:
      {address:word}
    # Just the root of a missing mm's tree.
    where: function in ("mas_start", "mtree_load") and address.startswith("0" * 13)
    needs: any(other.source in ('uprobe-at-nop', 'uprobe-with-semaphore') for other in scenario.events)
    example: >-
      kernel fault in mas_start+0x1b/0x81: BUG: kernel NULL pointer dereference, address:
      0000000000000048
    sometimes: true

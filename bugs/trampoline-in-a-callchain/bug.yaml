# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A callchain has a uretprobe's trampoline in place of the caller
severity: medium
trigger: A user who may set uprobes
kernels: {to: "6.10"}
seen: [6.1.187]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/4a365eb8a6d9940e838739935f1ce21f1ec8e33f
  credit: Andrii Nakryiko
  tried: Linux 7.3.8 has it, and passes the checks.
fixed_in_source:
  - path: kernel/events/callchain.c
    has: "fixup_uretprobe_trampoline_entries("
effect: |
  While a function with a uretprobe runs, user callchains lack its caller.
cause: |
  The uretprobe has replaced the return address on the stack, and the walk reports what it finds.
symptoms:
  - checks: [test_callchain_with_pending_uretprobes]
    message: "user callchain entry {n}: expected {}, got {got}"
    # The last page of an x86-64, an i386 and an arm64 task.
    where: n in (1, 3) and got in (0x7fffffffe000, 0xffffd000, 0xfffffffff000)
    example: "user callchain entry 1: expected 0x401672 middle+0x1a, got 0x7fffffffe000"
  - checks: [explore]
    message: "{:text}: a callchain has a uretprobe's trampoline in place of the {who:word}"
    where: who == 'caller'
    needs: &has_a_uretprobe any('uretprobe' in other.source for other in scenario.events)
    example: "a clock: a callchain has a uretprobe's trampoline in place of the caller"
    sometimes: true
  - checks: [explore]
    message: "{:text}: the callchain lacks the probed function's {who:word}"
    where: who == 'caller'
    needs: *has_a_uretprobe
    example: "a uprobe: the callchain lacks the probed function's caller"
    sometimes: true

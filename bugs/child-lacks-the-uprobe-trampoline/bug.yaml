# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A child dies at a uprobe that its parent has hit
severity: medium
trigger: A user who may set uprobes
kernels: {from: "6.18", to: "7.2"}
seen: [6.18.15]
targets: [x86-cet]
upstream:
  status: merged
  links:
    - https://lore.kernel.org/r/20260521124411.31133-4-jolsa@kernel.org
  credit: Jiri Olsa
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: arch/x86/kernel/uprobes.c
    has: "VM_MAYEXEC|VM_MAYREAD|VM_IO,"
effect: |
  A process hits a uprobe on a five-byte NOP, and forks. The child gets SIGSEGV at that NOP.
cause: |
  The first hit turns the NOP into a call of a trampoline. The child inherits the call, but the
  trampoline's mapping has `VM_DONTCOPY`.
symptoms:
  - checks: [explore]
    message: a task of the scenario was killed by SIGSEGV
    needs: >-
      scenario.does(['fork']) and any(other.source in ('uprobe-at-nop', 'uprobe-with-semaphore') for
      other in scenario.events)
    sometimes: true

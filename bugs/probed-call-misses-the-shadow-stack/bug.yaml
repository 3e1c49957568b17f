# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A uprobe on a call kills a task that has a shadow stack
severity: medium
trigger: A user who may set uprobes
kernels: {from: "6.6", to: "7.1"}
seen: [6.12.117, 6.18.15]
targets: [x86-cet]
cpus: {has: [shadow-stack]}
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/abf08854d224085e2ebb3ba660e7995909f47d6a
  credit: David Windsor
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: arch/x86/kernel/uprobes.c
    has: "shstk_push(new_ip)"
effect: |
  The task gets SIGSEGV when the function returns that the probed instruction has called.
cause: |
  The kernel emulates the call, or steps it at another address, and then puts the right return
  address on the ordinary stack alone.
symptoms:
  - checks: [explore]
    message: a task of the scenario was killed by SIGSEGV
    # The direct and the indirect call.
    needs: >-
      scenario.shadow_stack and any(other.source == 'uprobe-in-x86-code' and other.variant in
      ('config2=0x90', 'config2=0xc0') for other in scenario.events)
    sometimes: true

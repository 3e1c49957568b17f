# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A fork kills a thread that has a shadow stack and is at a uprobe
severity: medium
trigger: A user who may set uprobes
kernels: {from: "6.18"}
seen: [7.3.8, 6.18.15]
targets: [x86-cet]
cpus: {has: [shadow-stack]}
upstream:
  status: unreported
  links: []
effect: |
  A uprobe is on a NOP that the kernel has turned into a call, as USDT probes are. If the process
  forks while one of its threads is at that probe, the process dies of SIGILL. With
  `CONFIG_DEBUG_ATOMIC_SLEEP`, each hit is reported as a sleep in atomic context, which is how
  `explore` found it.
cause: |
  `shstk_pop()` and `shstk_push()` access the shadow stack under `fpregs_lock()`, where no page
  fault is served, and a fork has write-protected the page.
symptoms:
  - checks: [test_a_thread_at_a_uprobe_survives_a_fork]
    # A scenario has a handler for SIGILL, and dies after that.
    message: &killed a task of the scenario was killed by SIGSEGV
  - checks: [test_a_thread_at_a_uprobe_survives_a_fork]
    message: &sleeps "kernel fault: BUG: sleeping function called from invalid context at arch/x86/kernel/shstk.c:{}"
    example: &example "kernel fault: BUG: sleeping function called from invalid context at arch/x86/kernel/shstk.c:260"
    sometimes: true
  - checks: [explore]
    message: *killed
    needs: >-
      scenario.shadow_stack and scenario.does(['thread']) and scenario.does(['fork', 'fail_to_fork'])
      and any(other.counts.aim.name == 'UPROBE_AT_NOP' for other in scenario.events)
    sometimes: true
  - checks: [explore]
    message: *sleeps
    needs: >-
      scenario.shadow_stack and any(other.counts.aim.name == 'UPROBE_AT_NOP' for other in
      scenario.events)
    example: *example
    sometimes: true

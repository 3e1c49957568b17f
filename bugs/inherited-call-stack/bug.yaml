# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Related tasks lose their LBR call stacks
severity: medium
trigger: Any user who may sample their own task
kernels: {from: "6.13"}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [call-stack]}
upstream:
  status: unreported
  links: []
effect: |
  Two children have inherited an event in call-stack mode, as under `perf record --call-graph
  lbr`. Once one has switched straight to the other, its samples lack the calls from before the
  switch. Debian's 6.12.117 does not have it.
cause: |
  Such tasks swap their events as they switch, so `intel_pmu_lbr_add()` does not run. It is what
  counts a task as a user of the call stack, and the stack is saved only for a user.
symptoms:
  - checks: ["test_a_call_stack_outlasts_task_switches[*inherited]"]
    message: "the call stack has only the newest {kept} of its 3 calls"
    # It keeps the calls since the last task switch, which can come between any two.
    where: kept <= 2
    example: "the call stack has only the newest 1 of its 3 calls"

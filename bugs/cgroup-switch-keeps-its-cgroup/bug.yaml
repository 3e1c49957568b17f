# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A CPU keeps a pointer to a cgroup after its last cgroup event
severity: high
trigger: A user who may watch a whole CPU
crosses_privilege: true
kernels: {from: "5.18", to: "7.3.6", backports: [6.12.120, 6.18.66]}
seen: [6.18.15, 6.12.117, 6.1.176]
cpus: {has: [pmu]}
introduced_by:
  commit: "e19cd0b6fa59"
  subject: "perf/core: Always set cpuctx cgrp when enable cgroup event"
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/59f1398140869432c7171b9a2a279ca315467c4e
  credit: Phat Dinh
  tried: Linux 7.3.8 has it, and does not warn.
fixed_in_source:
  - path: kernel/events/core.c
    has: "if (cpuctx->ctx.nr_cgroups)\n\t\tcpuctx->cgrp = cgrp;"
effect: |
  A CPU's only cgroup counter uses up its refresh while that CPU switches tasks, or its only cgroup
  trace fills its AUX ring. The kernel warns, and holds the next task's cgroup without a reference.
cause: |
  Scheduling the counter out disables it, which clears `cpuctx->cgrp`. `perf_cgroup_switch()` then sets
  that again.
symptoms:
  - checks: [test_a_cgroups_last_event_ends_within_a_task_switch]
    message: &warning "kernel fault: WARNING: kernel/events/core.c:{} at {function:word}+{}/{}"
    # The first may be inlined in the second.
    where: &place function in ("perf_cgroup_set_timestamp", "ctx_sched_in")
    example: &example "kernel fault: WARNING: kernel/events/core.c:883 at ctx_sched_in+0x71/0x1a4"
  - checks: [explore]
    message: *warning
    where: *place
    needs: any(event.cgroup and scenario.does(['refresh', 'map_trace'], [event]) for event in scenario.events)
    example: *example
    sometimes: true

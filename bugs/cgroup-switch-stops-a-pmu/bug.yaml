# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A cgroup's last overflow in a task switch stops its CPU's counters
severity: medium
trigger: A user who may watch a whole CPU
kernels: {from: "6.7"}
seen: [7.3.8]
cpus: {has: [pmu]}
upstream:
  status: unreported
  links: []
effect: |
  A CPU's only cgroup counter uses up its refresh while that CPU switches to a task of another
  cgroup. No counter on that CPU counts any more. A pinned cgroup event that loses its counter in
  such a switch does the same. x86 then removes events that never got a counter, and writes before
  the start of two arrays. It has been seen on x86-64.
cause: |
  `perf_cgroup_switch()` disables the PMUs that have a cgroup event, and later enables those that
  have one then. In between, `event_sched_out()` has carried out the pending disable.
symptoms:
  - checks: [test_a_cgroups_last_event_ends_within_a_task_switch]
    message: "a counter: the count: expected at least {least}, got {got}"
    # It has only what was run before the switch.
    where: got < least // 10 < 10**6
    example: "a counter: the count: expected at least 983642, got 3148"
  - checks: [test_a_cgroups_pinned_event_takes_a_counter_from_a_task]
    message: &index "kernel fault: UBSAN: array-index-out-of-bounds in {:text}x86/events/core.c:{}:{}"
    example: &example "kernel fault: UBSAN: array-index-out-of-bounds in arch/x86/events/core.c:1670:14"
    targets: [x86-cet]
    sometimes: true
  - checks: [explore]
    message: *index
    needs: >-
      any(other.cgroup and other.is_counter and ('pinned' in other.flags or scenario.does(['refresh']))
      for other in scenario.events)
    example: *example
    targets: [x86-cet]
    sometimes: true

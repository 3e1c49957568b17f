# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A counter that joins a group disables it again
severity: low
trigger: Any user who may count their own task
kernels: {}
seen: [7.3.8]
cpus: {has: [pmu]}
upstream:
  status: unreported
  links: []
effect: |
  A software event is opened disabled, and enabled with an ioctl. When a hardware event is then
  opened as its sibling, it stops counting.
cause: |
  The group moves to the hardware PMU, and `perf_event__state_init()` takes each member's state
  from `attr.disabled` again.
symptoms:
  - checks: [test_a_group_stays_enabled_when_a_counter_joins]
    message: "the leader's count: expected 3, got 0"
    example: "the leader's count: expected 3, got 0"

# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Enabling a cgroup's event adds old time
severity: medium
trigger: A user who may watch a whole CPU
kernels: {}
seen: [7.3.8]
upstream:
  status: unreported
  links: []
effect: |
  A CPU's only cgroup event is enabled while a task of that cgroup runs there. At the next task
  switch, its times jump by the time since the cgroup was last watched. For a new cgroup, that is
  the uptime.
cause: |
  `perf_cgroup_event_enable()` makes the cgroup the CPU's current one. `ctx_sched_in()` sets the
  cgroup's timestamp only if the context's time was not running, and here it is.
symptoms:
  - checks: [test_a_cgroups_time_starts_when_a_member_enables_its_event]
    message: >-
      time_enabled, with perf's clock at {first} and {span} ns later: expected {} to {}, got {got}
    where: first <= got <= first + span < 1 << 56
    example: >-
      time_enabled, with perf's clock at 206025505537 and 98069653 ns later: expected 5896409 to
      32037687, got 206100808710

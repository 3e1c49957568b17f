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
symptoms: []

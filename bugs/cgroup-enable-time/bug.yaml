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
  cgroup's timestamp only if the context's time was not running, and here it is. If it is not,
  scheduling the task's context out updates the cgroup's time before that.
symptoms:
  - checks: [test_a_cgroups_time_starts_when_a_watched_member_opens_its_event]
    message: &message >-
      time_enabled, with perf's clock at {first} and {span} ns later: expected {} to {}, got {got}
    where: &where first <= got <= first + span < 1 << 56
    example: &example >-
      time_enabled, with perf's clock at 206025505537 and 98069653 ns later: expected 5896409 to
      32037687, got 206100808710
  - checks: [test_a_cgroups_time_starts_when_a_member_enables_its_event]
    kernels: {from: "6.2"}
    message: *message
    where: *where
    example: *example
  - checks: [explore]
    message: "{:text}time_{which:word}: expected {most:bound}, got {got}"
    where: which in ('enabled', 'running') and most < got < 10**12
    needs: >-
      event.cgroup and scenario.before(['enable', 'enable_all', 'refresh']).does(['enter_cgroup'])
      and (scenario.does(['enable_all']) or scenario.does(['enable', 'enable_all', 'refresh'],
      [other for other in scenario.events if other.cgroup and other.cpu == event.cpu]))
    example: "a cgroup's event: time_enabled: expected at most 335575, got 758484"
  - checks: [explore]
    message: "{:text}time_{which:word}: expected {most:bound}, got {got}"
    where: which in ('enabled', 'running') and 100 * most < got < 10**12
    needs: >-
      event.cgroup and scenario.does(['enter_cgroup']) and any(other != event and other.cpu in
      (None, event.cpu) for other in scenario.events)
    example: "a cgroup's event: time_enabled: expected at most 27038, got 168936777"
  # Until that switch, its time stands still.
  - checks: [explore]
    message: "a cgroup's event: time_{which:word}: expected at least {least}, got {got}"
    where: which in ('enabled', 'running') and got < least < 10**12
    needs: >-
      event.cgroup and scenario.before(['enable', 'enable_all', 'refresh']).does(['enter_cgroup'])
    example: "a cgroup's event: time_running: expected at least 326846, got 0"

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
  - checks: [explore]
    message: "{:text} {what:word}: expected {least:bound}, got {got}"
    where: >-
      what in ('count', 'samples', 'SIGTRAPs', 'time_enabled', 'time_running') and got < least <
      10**12
    needs: &was_enabled >-
      any('disabled' in other.flags and not other.is_counter for other in (event,
      scenario.group_of(event)[0])) and not scenario.group_of(event)[0].is_counter and
      scenario.before(['open'], [other for other in scenario.group_of(event) if
      other.is_counter]).does(['enable', 'enable_all', 'refresh', 'exec', 'modify'])
    example: "page faults: the count: expected at least 2, got 0"
  - checks: [explore]
    message: "the {what:text}: expected {least:bound}, got {got}"
    where: "'records' in what.split() and got < least < 10**6"
    needs: *was_enabled
    example: "the records of a switch out: expected at least 2, got 0"
  # The other way round, a group that an ioctl has disabled starts again.
  - checks: [explore]
    message: "{:text}: {what:text}: expected {most:bound}, got {got}"
    where: >-
      what in ('the count', 'the number of samples', 'time_enabled', 'time_running') and most < got
      < 10**12
    needs: >-
      not (group := scenario.group_of(event))[0].is_counter and scenario.before(['open'], [other for
      other in group if other.is_counter]).does(['disable', 'disable_all', 'refresh', 'modify'])
    example: "a task's event: time_enabled: expected 0, got 13482"

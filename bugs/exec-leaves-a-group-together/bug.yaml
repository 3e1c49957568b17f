# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: An event that exec has removed stays in its group
severity: high
trigger: Any user who may count their own task
crosses_privilege: true
kernels: {from: "5.13", to: "7.1", backports: [6.12.96]}
seen: [6.1.187]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/037a3c43edfb597665dd34457cd22b14692f2ba3
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: kernel/events/core.c
    has: "unsigned long detach_flags)"
effect: |
  An exec removes one member of a group, for `remove_on_exec`. A read of the group still has that
  member. If it was the leader, its siblings stop counting, and the PMU's lists can be spoilt.
cause: |
  `perf_event_remove_on_exec()` takes the event out of its context, and not out of its group.
symptoms:
  - checks: [explore]
    message: "{:text}: read() gave {got} events, and the group has {has}"
    where: has < got <= 16
    needs: >-
      (group := scenario.group_of(event))[1:] and scenario.does(['exec']) and any('remove_on_exec'
      in other.flags for other in group)
    example: "page faults: read() gave 2 events, and the group has 1"
  - checks: [explore]
    message: "{:text} {what:word}: expected {least:bound}, got {got}"
    where: >-
      what in ('count', 'samples', 'SIGTRAPs', 'time_enabled', 'time_running') and got < least <
      10**12
    needs: >-
      event.joins and scenario.does(['exec']) and 'remove_on_exec' in scenario.leader_of(event).flags
      and 'remove_on_exec' not in event.flags
    example: "a counter: the count: expected at least 3716, got 0"

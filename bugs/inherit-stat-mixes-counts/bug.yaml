# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: inherit_stat mixes the counts of different events
severity: medium
trigger: Any user who may count their own task
kernels: {}
seen: [7.3.8]
upstream:
  status: mailed
  links:
    - https://lore.kernel.org/r/20260303142948.GA3698720@noisy.programming.kicks-ass.net
  note: The fix is a draft.
effect: |
  A task has several inherited events, one of them with `inherit_stat`. Once it has switched
  straight to its child, one event has part of another's count.
cause: |
  `perf_event_sync_stat()` swaps counts between the two tasks' lists, place by place. The parent's
  list is in the order of opening, and a child's in that of the group tree, which goes by CPU and
  PMU.
symptoms:
  - checks: [test_inherit_stat_keeps_each_count_with_its_event]
    message: "the two counts: expected [42, 0], got [{ticks}, {dummy}]"
    where: ticks + dummy == 42 and 0 < dummy <= 42
    example: "the two counts: expected [42, 0], got [29, 13]"
  # The counts and times are another event's, so they can be any that a scenario reaches.
  - checks: [explore]
    message: "{:text}: from one read() to the next, a count fell by {fall}"
    where: fall < 10**11
    needs: >-
      not event.any_task and any('inherit_stat' in other.flags and not other.any_task for other in
      scenario.events) and scenario.events[1:] and any(step.place != 'here' for step in
      scenario.steps)
    example: "a clock: from one read() to the next, a count fell by 5"
    sometimes: true
  - checks: [explore]
    message: "{:text}: the count: expected {}, got {got}"
    where: got < 10**11
    needs: >-
      not event.any_task and any('inherit_stat' in other.flags and not other.any_task for other in
      scenario.events) and scenario.events[1:] and any(step.place != 'here' for step in
      scenario.steps)
    example: "watchpoint: the count: expected 7, got 1"
    sometimes: true
  - checks: [explore]
    message: "{:text}: the count: expected at least {}, got {got}"
    where: got < 10**11
    needs: >-
      not event.any_task and any('inherit_stat' in other.flags and not other.any_task for other in
      scenario.events) and scenario.events[1:] and any(step.place != 'here' for step in
      scenario.steps)
    example: "page faults: the count: expected at least 300, got 8"
    sometimes: true
  - checks: [explore]
    message: "{:text}: time_running is {running}, and time_enabled only {enabled}"
    where: enabled < running < 10**11
    needs: >-
      not event.any_task and any('inherit_stat' in other.flags and not other.any_task for other in
      scenario.events) and scenario.events[1:] and any(step.place != 'here' for step in
      scenario.steps)
    example: "a clock: time_running is 6, and time_enabled only 5"
    sometimes: true

# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A `read()` during `mmap()` makes an event's times wrong for good
severity: low
trigger: Any user who may open an event
kernels: {}
seen: [7.3.8]
upstream:
  status: unreported
  links: []
effect: |
  While one thread maps an event's ring, another reads the event. From then on, `time_enabled` or
  `time_running` has a stretch of time twice, or lacks it, and can so wrap around below zero. The
  window is a few instructions wide. `explore` found it.
cause: |
  `perf_mmap_rb()` calls `perf_event_update_time()` with interrupts on, and without the context's
  lock.
symptoms:
  - checks: [test_a_read_during_a_mapping_leaves_the_times_right]
    message: "a {:word}'s event: time_{which:word}: expected at most {most}, got {got}"
    where: which in ('enabled', 'running') and (most < got < 2 * most or 2**64 - got < 120_000_000)
    example: "a task's event: time_enabled: expected at most 50374590, got 100296728"
  - checks: [test_a_read_during_a_mapping_leaves_the_times_right]
    message: "a {:word}'s event: time_{which:word}: expected at least {least}, got {got}"
    where: which in ('enabled', 'running') and 0 < got < least < got + 120_000_000
    example: "a task's event: time_enabled: expected at least 50024861, got 138306"
  - checks: [test_a_read_during_a_mapping_leaves_the_times_right]
    message: "{:text}: time_running is {running}, and time_enabled only {enabled}"
    where: 0 < enabled < running and min(running - enabled, 2**64 - running) < 120_000_000
    example: "dummy: time_running is 50147247, and time_enabled only 138306"
  - checks: [test_a_read_during_a_mapping_leaves_the_times_right]
    message: "{:text}: from one read() to the next, time_{which:word} fell by {fall}"
    where: which in ('enabled', 'running') and 0 < min(fall, 2**64 - fall) < 120_000_000
    example: "dummy: from one read() to the next, time_enabled fell by 49969969"
  - checks: [test_a_read_during_a_mapping_leaves_the_times_right]
    message: "a {:word}'s event: the time that it waited for nothing: expected at least 0, got -{gap}"
    where: 0 < gap < 120_000_000
    example: "a task's event: the time that it waited for nothing: expected at least 0, got -50010720"
    sometimes: true
  - checks: [test_a_read_during_a_mapping_leaves_the_times_right]
    message: "a {:word}'s event: the time that it waited for nothing: expected at most {most}, got {gap}"
    where: most < gap < 120_000_000
    example: "a task's event: the time that it waited for nothing: expected at most 5110473, got 50010720"
    sometimes: true
  - checks: [explore]
    message: "a {:word}'s event: time_{which:word}: expected at most {most}, got {got}"
    where: which in ('enabled', 'running') and (most < got < 2 * most or 2**64 - got < 120_000_000)
    needs: >-
      any(each.force and each.action in ('map', 'map_read_only') and each.event in [other.name for
      other in scenario.group_of(event)] for each in scenario.steps)
    example: "a task's event: time_enabled: expected at most 50374590, got 100296728"
    sometimes: true
  - checks: [explore]
    message: "a {:word}'s event: time_{which:word}: expected at least {least}, got {got}"
    where: which in ('enabled', 'running') and 0 < got < least < got + 120_000_000
    needs: >-
      any(each.force and each.action in ('map', 'map_read_only') and each.event in [other.name for
      other in scenario.group_of(event)] for each in scenario.steps)
    example: "a task's event: time_enabled: expected at least 50024861, got 138306"
    sometimes: true
  - checks: [explore]
    message: "{:text}: time_running is {running}, and time_enabled only {enabled}"
    where: 0 < enabled < running and min(running - enabled, 2**64 - running) < 120_000_000
    needs: >-
      any(each.force and each.action in ('map', 'map_read_only') and each.event in [other.name for
      other in scenario.group_of(event)] for each in scenario.steps)
    example: "dummy: time_running is 50147247, and time_enabled only 138306"
    sometimes: true
  - checks: [explore]
    message: "{:text}: from one read() to the next, time_{which:word} fell by {fall}"
    where: which in ('enabled', 'running') and 0 < min(fall, 2**64 - fall) < 120_000_000
    needs: >-
      any(each.force and each.action in ('map', 'map_read_only') and each.event in [other.name for
      other in scenario.group_of(event)] for each in scenario.steps)
    example: "dummy: from one read() to the next, time_enabled fell by 49969969"
    sometimes: true

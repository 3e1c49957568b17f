# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A new period for a removed event makes the kernel warn
severity: high
trigger: Any user who may sample their own task
crosses_privilege: true
kernels: {}
seen: [7.3.8]
upstream:
  status: unreported
  links: []
effect: |
  `remove_on_exec` has taken a task's last event. While that task runs, `PERF_EVENT_IOC_PERIOD` on
  the event gives a WARNING in `event_function()`.
cause: |
  `_perf_event_period()` does not look at the event's state. It calls into the task's context,
  which is empty and so no longer active.
symptoms:
  - checks: [test_a_removed_event_takes_no_part_in_a_new_period]
    message: "kernel fault: WARNING: kernel/events/core.c:{} at event_function+{}/{}"
    example: "kernel fault: WARNING: kernel/events/core.c:310 at event_function+0x67/0xa9"
  - checks: [explore]
    message: "kernel fault: WARNING: {:text} event_function+{}/{}"
    needs: >-
      scenario.does(['exec']) and any('remove_on_exec' in event.flags and
      scenario.does(['set_period'], [event]) for event in scenario.events)
    example: "kernel fault: WARNING: kernel/events/core.c:310 at event_function+0x67/0xa9"
    sometimes: true

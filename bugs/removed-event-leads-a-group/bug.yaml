# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: An event that exec has removed is still taken as a group's leader
severity: medium
trigger: Any user who may count their own task
kernels: {from: "5.13", to: "7.1"}
seen: [6.18.15]
upstream:
  status: merged
  links:
    - https://lore.kernel.org/r/20260806205655.75722-1-kylebot@openai.com
  credit: Kyle Zeng
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: kernel/events/core.c
    has: "group_leader->state <= PERF_EVENT_STATE_EXIT"
effect: |
  `perf_event_open()` accepts a sibling for an event that `remove_on_exec` has ended.
cause: |
  It compares the leader's context with the new event's, and an exec keeps the context.
symptoms:
  - checks: [explore]
    message: "open: expected ENODEV, as the leader's task has ended; got success"
    needs: scenario.does(['exec']) and 'remove_on_exec' in scenario.leader_of(event).flags
    example: "open: expected ENODEV, as the leader's task has ended; got success"
    sometimes: true

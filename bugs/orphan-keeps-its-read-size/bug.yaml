# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A sibling that has lost its leader is read with its old group's size
severity: low
trigger: Any user who may count their own task
kernels: {to: "7.1"}
seen: [6.1.176]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/42c5ca1f0a28
  note: That commit is for a use after free, and ends this too.
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: kernel/events/core.c
    has: "perf_promote_sibling_to_leader("
effect: |
  A sibling has `PERF_FORMAT_GROUP`, and its leader is closed, or its CPU goes off line. `read()`
  then gives one event, followed by zeros in place of the others. `explore` found it.
cause: |
  `perf_group_detach()` empties the leader's list of siblings before it walks that list to work out
  their sizes again.
symptoms:
  - checks: [explore]
    message: "{:text}: read() is malformed: {left} bytes are left over after its last field"
    where: left % 8 == 0
    needs: >-
      'GROUP' in event.read_format and event.leader and left <= 24 * len(scenario.group_of(event)[1:])
      and (scenario.turns('online') or scenario.does(['close_event'], [leader := scenario.leader_of(event)])
      or scenario.does(['exec']) and 'FD_CLOEXEC' in leader.open_flags)
    example: "a counter: read() is malformed: 8 bytes are left over after its last field"
    sometimes: true

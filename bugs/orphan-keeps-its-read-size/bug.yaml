# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A sibling that has lost its leader is read with its old group's size
severity: high
trigger: Any user who may count their own task
kernels: {to: "7.1"}
seen: [6.1.176, 6.18.15]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/42c5ca1f0a28
  credit: Aditya Chillara
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: kernel/events/core.c
    has: "perf_promote_sibling_to_leader("
effect: |
  A sibling has `PERF_FORMAT_GROUP`, and its leader is closed, or its CPU goes off line. `read()`
  then gives one event, followed by zeros in place of the others, and its samples are too long.
  After hotplug it still reads its
  old leader, which may have more siblings by then than the buffer holds, or be freed.
cause: |
  `perf_group_detach()` empties the leader's list of siblings before it walks that list to work out
  their sizes again. A sibling that is detached itself keeps its size and its `group_leader`.
symptoms:
  - checks: [explore]
    message: "{:text}: read() is malformed: {left} bytes are left over after its last field"
    where: left % 8 == 0
    needs: &orphan >-
      'GROUP' in event.read_format and event.leader and left <= 24 * len(scenario.group_of(event)[1:])
      and (scenario.turns('online') or scenario.does(['close_event'], [leader := scenario.leader_of(event)])
      or scenario.does(['exec']) and 'FD_CLOEXEC' in leader.open_flags)
    example: "a counter: read() is malformed: 8 bytes are left over after its last field"
    sometimes: true
  - checks: [explore]
    message: "{:text}: read() is malformed: its counts would need {need} bytes, and {left} are left"
    where: left < need < 4096
    needs: "'GROUP' in event.read_format and event.leader and scenario.turns('online')"
    example: "a counter: read() is malformed: its counts would need 24 bytes, and 16 are left"
    sometimes: true
  - checks: [explore]
    message: >-
      {:text}: malformed record of type 9 and {} bytes: {left} bytes are left over after its last
      field
    where: left % 8 == 0 and left < 4096
    needs: *orphan
    example: >-
      a counter: malformed record of type 9 and 32 bytes: 8 bytes are left over after its last field
    sometimes: true

# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Closing an event waits for a SIGTRAP that the same task has yet to send
severity: medium
trigger: Any user who may sample their own task
kernels: {from: "6.1", to: "6.14.2", backports: [6.12.24]}
seen: [6.1.176]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/56799bc035658738f362acec3e7647bb84e68933
  note: The wait came with Linux 6.11, and was carried back to 6.1.
  credit: Frederic Weisbecker
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: kernel/events/core.c
    has: "local_dec(&event->ctx->nr_no_switch_fast);\n\t}\n\tput_event(event);"
effect: |
  An event with `sigtrap` overflows while its last descriptor is closed, as by an exec. The task
  then sleeps for ever, and cannot be killed.
cause: |
  The signal and the release are both task work. `_free_event()` can no longer cancel the first, and
  waits for it, although it comes later in the same list.
symptoms:
  - checks: [explore]
    message: "the scenario hangs in {function:word}"
    where: function in ('_free_event', 'perf_pending_task_sync')
    needs: any('sigtrap' in other.flags for other in scenario.events)
    example: the scenario hangs in _free_event
    sometimes: true

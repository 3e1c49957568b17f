# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Software events on one source share one sample's data
severity: high
trigger: Any user who may sample their own task
kernels: {}
seen: [7.3.8]
upstream:
  status: merged
  links:
    - https://git.kernel.org/tip/b57e800b6e70
    - https://lore.kernel.org/r/20261119211235.99805-2-usama.arif@linux.dev
  note: Usama Arif's fix is in the tip tree.
fixed_in_source:
  - path: kernel/events/core.c
    has: "perf_swevent_match(event, type, event_id, regs)"
effect: |
  When two events with different `sample_type` sample page faults, one gets records whose size
  disagrees with their content.
cause: |
  `do_perf_sw_event()` hands one `perf_sample_data` to every matching event. The fields and the
  size that were prepared for one event stay for the next.
symptoms:
  - checks: ["test_events_on_one_source_keep_their_own_layouts[*page-faults]"]
    message: >-
      event {}: malformed record of type 9 and {} bytes: {} bytes are left over after its last field
    example: "TODO"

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
      event {number}: malformed record of type 9 and {size} bytes: {left} bytes are left over after
      its last field
    where: (number, size, left) in [(0, 160, 120), (1, 160, 88), (2, 168, 112), (3, 160, 80)]
    example: >-
      event 0: malformed record of type 9 and 160 bytes: 120 bytes are left over after its last
      field
  - checks: ["test_events_on_one_source_keep_their_own_layouts[*page-faults]"]
    message: "a sample's id: expected {own}, got {last}"
    where: last - own in (1, 2)
    example: "a sample's id: expected 1332, got 1334"

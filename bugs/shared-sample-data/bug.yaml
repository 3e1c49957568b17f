# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Software events on one source share one sample's data
severity: high
trigger: Any user who may sample their own task
kernels: {from: "6.3"}
seen: [7.3.8]
introduced_by:
  commit: "bb447c27a467"
  subject: "perf/core: Set data->sample_flags in perf_prepare_sample()"
upstream:
  status: merged
  links:
    - https://git.kernel.org/tip/b57e800b6e70
    - https://lore.kernel.org/r/20261119211235.99805-2-usama.arif@linux.dev
  note: The fix is in the tip tree.
  credit: Usama Arif
  tried: Carried over to 7.3.8, it ends the bug.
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
  - checks: [explore]
    message: >-
      {:text}: malformed record of type 9 and {} bytes: {left} bytes are left over after its last
      field
    where: left < 65536 and left % 8 == 0
    needs: any(left < 4096 or 'aux_sample_size' in rival.variant for rival in scenario.rivals_of(event))
    example: >-
      page faults: malformed record of type 9 and 104 bytes: 64 bytes are left over after its last
      field
    sometimes: true
  - checks: [explore]
    message: >-
      {:text}: malformed record of type 9 and {} bytes: its {:text} would need {need} bytes, and
      {left} are left
    where: left < need < 4096
    needs: scenario.rivals_of(event)
    example: >-
      page faults: malformed record of type 9 and 288 bytes: its interrupt registers would need 168
      bytes, and 152 are left
    sometimes: true
  - checks: [explore]
    message: >-
      {:text}: malformed record of type 9 and {} bytes: its identifier {got} is none of this ring's
      events
    # An event that is opened again and again has ids that nobody has read.
    needs: >-
      got in [ids.get(rival.name) for mate in scenario.ring_mates_of(event) for rival in
      scenario.rivals_of(mate)] or got < 10**6 and any(step.repeats and step.action == 'open' and
      scenario.event(step.event) in scenario.rivals_of(mate) for step in scenario.steps for mate in
      scenario.ring_mates_of(event))
    example: >-
      page faults: malformed record of type 9 and 16 bytes: its identifier 25 is none of this ring's
      events
    sometimes: true
  - checks: [explore]
    message: "{:text}: the sample's {field:word}: expected {}, got {got}"
    where: field in ('ID', 'IDENTIFIER', 'STREAM_ID')
    needs: got in [ids.get(rival.name) for rival in scenario.rivals_of(event)]
    example: "page faults: the sample's ID: expected 1, got 2"
    sometimes: true
  # In a shared ring, a sample with a rival's identifier passes for the rival's.
  - checks: [explore]
    message: "{:text}: there are {got} samples, and {taken} were taken"
    where: got < 10**6 and taken < 10**6
    needs: any(rival in scenario.ring_mates_of(event) for rival in scenario.rivals_of(event))
    example: "page faults: there are 0 samples, and 11 were taken"
    sometimes: true
  - checks: [explore]
    message: >-
      {:text}: the sample's time is off by {off} ns or more, by the CPU's clock and the samples
      before it
    where: off < 10**12
    needs: >-
      any(('use_clockid' in rival.flags) != ('use_clockid' in event.flags) for rival in
      scenario.rivals_of(event))
    example: >-
      page faults: the sample's time is off by 1988185926 ns or more, by the CPU's clock and the
      samples before it
    sometimes: true
  - checks: [explore]
    message: "{:text}: the sample's time is {off} ns before the last's"
    where: off < 10**12
    needs: >-
      any(('use_clockid' in rival.flags) != ('use_clockid' in event.flags) for rival in
      scenario.rivals_of(event))
    example: "page faults: the sample's time is 1988027815 ns before the last's"
    sometimes: true
  - checks: [explore]
    message: "{:text}: {half:word} callchain entry {n}: expected {}, got its end"
    where: half in ('user', 'kernel') and n < 127
    needs: >-
      any(0 < rival.max_stack <= len(sample.kernel_chain + sample.user_chain) or
      f'exclude_callchain_{half}' in rival.flags for rival in scenario.rivals_of(event) if
      'CALLCHAIN' in rival.fields)
    example: "page faults: user callchain entry 1: expected 0x4018fa main+0x38a, got its end"
    sometimes: true
  - checks: [explore]
    message: "{:text}: {half:word} callchain entry {n}: expected its end, got {}"
    where: half in ('user', 'kernel') and n < 127
    needs: >-
      (event.max_stack or f'exclude_callchain_{half}' in event.flags) and any('CALLCHAIN' in
      rival.fields for rival in scenario.rivals_of(event))
    example: >-
      page faults: user callchain entry 0: expected its end, got 0x401bd4 touch_new_pages+0x64
    sometimes: true
  - checks: [explore]
    message: "{:text}: the callchain has {got} entries, and its limit is {limit}"
    where: limit < got <= 127
    needs: any('CALLCHAIN' in rival.fields for rival in scenario.rivals_of(event))
    example: "page faults: the callchain has 5 entries, and its limit is 1"
    sometimes: true
  - checks: [explore]
    message: "{:text}: stack dump: expected {} bytes, got {got}"
    needs: got in [rival.stack_bytes for rival in scenario.rivals_of(event)]
    example: "page faults: stack dump: expected 64 bytes, got 16"
    sometimes: true
  - checks: [explore]
    message: "{:text}: stack dump at SP+{at}: expected its end, got {}"
    needs: >-
      at == event.stack_bytes and any(rival.stack_bytes > at for rival in scenario.rivals_of(event))
    example: "page faults: stack dump at SP+16: expected its end, got 0x4b94e0"
    sometimes: true
  # Such a sample is then read by the rival's layout.
  - checks: [explore]
    message: "{:text}: malformed record of type 9 and {} bytes: its {what:text}"
    where: >-
      ' would need ' in what or 'unknown ABI word' in what or 'claims' in what or 'padded' in what
    needs: any(rival in scenario.ring_mates_of(event) for rival in scenario.rivals_of(event))
    example: >-
      page faults: malformed record of type 9 and 200 bytes: its counts would need 3228476232 bytes,
      and 120 are left
    sometimes: true
  - checks: [explore]
    message: "{:text}: the {what:text}: expected {want:bound}, got {got}"
    where: >-
      what in ('number of samples', 'samples between two drains', 'lost samples') and want < 10**12
      and got < 10**6
    needs: any(rival in scenario.ring_mates_of(event) for rival in scenario.rivals_of(event))
    example: "context-switches: the number of samples: expected 1, got 2"

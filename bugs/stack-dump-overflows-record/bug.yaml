# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: The largest stack dump and the interrupt registers overflow a record's size
severity: medium
trigger: Any user who may sample their own task
kernels: {}
seen: [7.3.8]
upstream:
  status: unreported
  links: []
effect: |
  An event asks for a stack dump of nearly 64 KiB, and for `PERF_SAMPLE_REGS_INTR` or
  `PERF_SAMPLE_AUX`. The size in a sample's header wraps to a few bytes. The whole sample is still
  written, over whatever follows in the ring, and no reader can parse it.
cause: |
  `perf_prepare_sample()` cuts the dump to what is left of the record, and only then adds the size
  of the interrupt registers, and the word for that of the AUX data.
symptoms:
  - checks: [test_a_stack_dump_leaves_room_for_the_interrupt_registers]
    message: "the size of the record: expected 65528, got 16"
    example: "the size of the record: expected 65528, got 16"
  - checks: [test_a_stack_dump_leaves_room_for_the_size_of_aux_data]
    message: "the size of the record: expected 65528, got 0"
  - checks: [explore]
    message: "{:text}: malformed record of type {} and {size} bytes: {:text}"
    where: size < 1 << 16
    needs: >-
      any(mate.stack_bytes > 60000 and 'aux_sample_size' in mate.variant for mate in
      scenario.ring_mates_of(event))
    example: >-
      page faults: malformed record of type 959515360 and 0 bytes: that is not a size which a record
      can have
    sometimes: true
  - checks: [explore]
    message: "{:text}: malformed record of type 9 and {size} bytes: {:text}"
    where: size < 512
    needs: >-
      any(mate.stack_bytes > 60000 and mate.intr_registers for mate in
      scenario.ring_mates_of(event))
    example: >-
      a tracepoint: malformed record of type 9 and 56 bytes: its stack dump would need 65472 bytes,
      and 8 are left
    sometimes: true

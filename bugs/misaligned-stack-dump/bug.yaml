# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A stack dump at the top of memory misaligns its record
severity: high
trigger: Any user who may sample their own task
crosses_privilege: true
kernels: {}
seen: [7.3.8]
upstream:
  status: unreported
  links: []
effect: |
  `WARNING ... at perf_prepare_header`, and a record whose size is no multiple of 8, so that all
  later records are misaligned too. It needs no privilege. It takes `PERF_SAMPLE_STACK_USER`, and
  a stack pointer that is not a multiple of 8 and is closer to the end of the address space than
  the size of the dump. An i386 task meets it by chance.
cause: |
  `perf_sample_ustack_size()` cuts the dump to the distance from SP to `TASK_SIZE`, and does not
  round that.
symptoms:
  - checks: [test_a_dump_that_ends_with_the_address_space_is_padded]
    message: &warning "kernel fault: WARNING: kernel/events/core.c:{} at {function:word}+{}/{}"
    # The first may be inlined in the second. Before Linux 6.3 the warning stood in the third.
    where: &place function in ("perf_prepare_header", "perf_event_output_forward", "perf_prepare_sample")
    example: &example "kernel fault: WARNING: kernel/events/core.c:9011 at perf_prepare_header+0x3c/0x41"
  - checks: [explore]
    message: *warning
    where: *place
    needs: any(event.stack_bytes for event in scenario.events)
    example: *example
    sometimes: true
  - checks: [verify]
    message: "kernel fault: WARNING: {:text} perf_prepare_header+{}/{}"
    example: *example
    sometimes: true

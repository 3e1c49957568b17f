# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A trace overwrites what its reader has not yet taken
severity: medium
trigger: Any user who may trace their own task, with Intel PT
kernels: {}
seen: [7.3.8, 6.1.176]
targets: [x86-cet]
cpus: {has: [trace]}
upstream:
  status: unreported
  links: []
effect: |
  A writable AUX ring's `aux_tail` is not at the start of a page. If the ring is nearly full, the trace
  runs past the tail, and `aux_head` ends up more than the ring's size ahead of it. `explore` found
  that. Otherwise the trace can be truncated with up to half of the ring free.
cause: |
  `pt_buffer_reset_markers()` counts the free pages without the head's offset in its page, and can
  get one too few. If the page that it arrives at is in the current region, the STOP mark goes on the
  region before that, which the trace reaches only after a whole round.
symptoms:
  - checks: ["test_a_trace_fills_its_ring_up_to_an_unaligned_tail[first]"]
    message: &message "aux_head of the full ring: expected 16384, got {got}"
    # At half of the ring, or beyond the tail. A task switch there ends the trace at once.
    where: &where 8192 <= got < 12288 or 16384 < got < 28672
    example: "aux_head of the full ring: expected 16384, got 8227"
  - checks: ["test_a_trace_fills_its_ring_up_to_an_unaligned_tail[second]"]
    message: *message
    where: *where
    example: "aux_head of the full ring: expected 16384, got 24576"
    sometimes: true
  - checks: [explore]
    message: "trace: aux_head is {ahead} bytes ahead of the tail, beyond the ring"
    where: 2 * 4096 < ahead < 2**32
    needs: scenario.before(['drain_trace'], [event]).does(['drain_trace'], [event])
    example: "trace: aux_head is 24554 bytes ahead of the tail, beyond the ring"
    sometimes: true

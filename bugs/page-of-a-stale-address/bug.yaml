# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A sample with no address has the page of whatever lay on the kernel's stack
severity: medium
trigger: Any user who may sample their own task
crosses_privilege: true
kernels: {from: "6.1", to: "6.2"}
seen: [6.1.176]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/bb447c27a467
  note: That commit is a clean-up, and ends this in passing.
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: kernel/events/core.c
    has: "__cond_set(sample_type, PERF_SAMPLE_DATA_PAGE_SIZE"
effect: |
  An event asks for `PERF_SAMPLE_PHYS_ADDR` or `PERF_SAMPLE_DATA_PAGE_SIZE`, and not for
  `PERF_SAMPLE_ADDR`. Where a sample has no address, those fields are not 0. `explore` found it.
cause: |
  `perf_prepare_sample()` clears `data->addr` only if the event asks for that field itself.
symptoms:
  - checks: [explore]
    message: "{:text}: the sample's {field:word}: expected 0, got {}"
    where: field in ('PHYS_ADDR', 'DATA_PAGE_SIZE')
    needs: field in event.fields and 'ADDR' not in event.fields
    example: "a counter: the sample's DATA_PAGE_SIZE: expected 0, got 4096"
    sometimes: true

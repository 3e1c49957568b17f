# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A ring of 2^32 pages is mapped with no pages
severity: low
trigger: Any user who may count their own task
kernels: {to: "6.14"}
seen: [6.1.176]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/0c8a4e4139adf09b27fb910edbc596ea2d31a5db
  note: That commit is a clean-up, and does not speak of the bug.
  tried: Linux 7.3.8 has it.
effect: |
  If the limit of locked memory does not apply, `mmap()` accepts a ring of 2^32 pages. The ring has
  only its first page. `explore` found it.
cause: |
  `perf_mmap()` holds the number of pages against `INT_MAX` only for an AUX area, and `rb_alloc()`
  takes it as an `int`.
symptoms:
  - checks: [explore]
    message: "misuse: expected ENOMEM, as the call has 'ring of 2^32 pages'; got success"
    needs: scenario.does(['misuse'])
    example: "misuse: expected ENOMEM, as the call has 'ring of 2^32 pages'; got success"
    sometimes: true

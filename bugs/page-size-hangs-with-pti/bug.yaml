# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: With page-table isolation, a sample's page size hangs the kernel
severity: high
trigger: A user who may sample the kernel
kernels: {}
seen: [7.2.12]
targets: [x86-cet]
upstream:
  status: unreported
  links: []
effect: |
  An event with `PERF_SAMPLE_CODE_PAGE_SIZE` samples the kernel. The CPU then logs `bad pmd` for
  ever, with interrupts off. It takes a CPU without PCID, and does not happen with `pti=on` or
  `pti=off`.

  It has been seen on Debian's 7.2.12. Linux 7.3.8 has the same code, but has not been tried with
  page-table isolation, which the default config leaves out. No check provokes it. On such a
  kernel, this does:

  ```sh
  perf record -o /dev/null -e cpu-clock --code-page-size -- \
      dd if=/dev/zero of=/dev/null bs=1 count=30000
  ```
cause: |
  From reading: `pti_clone_pgtable()` marks the kernel text's PMDs as global, also one that points
  to a page table. `pte_offset_map()` refuses such an entry, and `perf_get_pgtable_size()` tries
  again without end.
symptoms:
  - checks: [explore]
    message: "kernel fault: mm/pgtable-generic.c:{}: bad pmd {}({})"
    needs: any('CODE_PAGE_SIZE' in event.fields for event in scenario.events)
    example: "kernel fault: mm/pgtable-generic.c:56: bad pmd 0000000069b30db1(0000000004552163)"
    sometimes: true

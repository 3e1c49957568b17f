# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: The SSP patch reads past `pt_regs`
severity: high
trigger: Any user who may sample their own task, on a kernel with that patch
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
upstream:
  status: unreported
  links: []
  note: This version of the patch was never merged, so no released kernel has the bug.
fixed_in_source:
  - path: arch/x86/kernel/perf_regs.c
    has: "if (regs != this_cpu_read(perf_regs_with_ssp))"
effect: |
  With Dapeng Mi's "[Patch v4 11/13] perf/x86: Support to sample SSP register", a `cpu-clock`
  event that asks for SSP oopses in interrupt context, at the guard page that `VMAP_STACK` puts
  after the task's kernel stack:

  ```
  BUG: unable to handle page fault for address: ffffc90000164000
  RIP: 0010:perf_reg_value+0x23/0x4b  arch/x86/kernel/perf_regs.c:73
  RDX: 00000000fffffff8 RSI: 0000000000000018 RDI: ffffc90000163f58
  ```

  No run accepts it. See it with the project's version of the change, or with `--mailed DIR`:

  ```sh
  perfproof test x86-cet --no-fixes --check test_ssp_equals_rdssp
  ```
cause: |
  For bit 24, `perf_reg_value()` takes any `pt_regs` for the head of a `struct x86_perf_regs` and
  reads the word after it. Only the PEBS code allocates one. The XMM registers are reached in the
  same way, but the core lets only a PMU with extended registers ask for them, and that guard
  starts at bit 32. The patch also never stores a real SSP.

  The fix is in `patches/linux/x86-ssp/fixes/`. The PEBS code marks the one `pt_regs` that has an
  SSP after it, and fills that from the record. Every other sample reads the MSR, or the task's
  XSAVE buffer if the state is there, and a task without a shadow stack gives 0. From reading the
  code, an NMI in the few instructions where KVM swaps a guest's FPU state out can report the
  guest's SSP.
symptoms: []

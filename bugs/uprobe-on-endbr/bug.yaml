# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A uprobe on `endbr64` loses the function's caller
severity: medium
trigger: A user who may set uprobes
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
upstream:
  status: unreported
  links: []
absent_with: CONFIG_X86_KERNEL_IBT
effect: |
  In a program built with `-fcf-protection`, the frame-pointer callchain of a uprobe at a
  function's entry skips that function's caller. It takes a kernel without
  `CONFIG_X86_KERNEL_IBT`.
cause: |
  `is_uprobe_at_func_entry()` recognises the instruction with `is_endbr()`. That is always false
  unless the kernel itself uses indirect branch tracking.
symptoms:
  - checks: [test_callchain_of_a_uprobe_on_endbr64]
    message: "the callchain lacks the probed function's caller, and nothing else"
    example: "the callchain lacks the probed function's caller, and nothing else"

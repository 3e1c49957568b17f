# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Deferred callchains are wrong at uprobes and under uretprobes
severity: medium
trigger: A user who may set uprobes
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
upstream:
  status: unreported
  links: []
effect: |
  The chain of a uprobe at a function's entry skips that function's caller. While a uretprobe is
  pending, the chain holds the trampoline's address in place of the real caller. Both faults need
  `--call-graph fp,defer`; with plain `fp` the same chains are right.
cause: |
  The walk runs on the way back to user space. By then the probed `push %rbp` has been emulated
  and `utask->auprobe` is cleared, so `unwind_user_at_function_start()` is false. And only
  `get_perf_callchain()` replaces trampoline addresses, which a deferred chain does not pass
  through.
symptoms:
  - checks: [test_deferred_callchain_of_a_uprobe_at_a_functions_entry]
    message: "the callchain lacks the probed function's caller, and nothing else"
    example: "the callchain lacks the probed function's caller, and nothing else"
  - checks: [test_deferred_callchain_with_pending_uretprobes]
    message: "the callchain has the trampoline for each pending uretprobe, and no other fault"
    example: "the callchain has the trampoline for each pending uretprobe, and no other fault"

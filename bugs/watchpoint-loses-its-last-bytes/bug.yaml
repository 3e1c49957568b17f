# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: On arm64, a watchpoint across two words watches only the first
severity: low
trigger: Any user who may watch their own task
kernels: {to: "7.1"}
seen: [6.1.176, 6.18.15]
targets: [arm64]
introduced_by:
  commit: "b08fb180bb88"
  subject: "arm64: Allow hw watchpoint at varied offset from base address"
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/4cc70f75853bebac022334b6a86b953348072f74
  credit: Breno Leitao
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: arch/arm64/kernel/hw_breakpoint.c
    has: "<< offset) > ARM_BREAKPOINT_LEN_8"
effect: |
  A watchpoint whose bytes lie in two aligned words is accepted, and misses accesses to the second.
cause: |
  `hw_breakpoint_arch_parse()` shifts the mask of bytes within a field of eight bits.
symptoms:
  - checks: [explore]
    message: "{call:word}: expected EINVAL, as it {flaw:text}; got success"
    where: call in ('open', 'modify') and flaw in ('crosses two words', 'passes the end of memory')
    needs: call == 'modify' or event.source in ('split-watchpoint', 'wrapping-watchpoint')
    example: "open: expected EINVAL, as it crosses two words; got success"
    sometimes: true

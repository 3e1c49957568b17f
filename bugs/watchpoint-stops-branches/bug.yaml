# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A breakpoint turns the LBR off
severity: low
trigger: Any user who may sample their own task
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [debug-stops-branches]}
upstream:
  status: unreported
  links: []
effect: |
  After a hardware breakpoint or watchpoint has fired, the next sample has the branches from
  before it.
cause: |
  By Intel's manual, a debug exception clears the LBR's enable bit. `exc_debug()` does not set it
  again, so nothing is recorded until the PMU is next enabled, as at the end of its interrupt.
symptoms: []

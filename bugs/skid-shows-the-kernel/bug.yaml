# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A user-only sample that skids into the kernel shows the kernel's IP and registers
severity: high
trigger: Any user who may sample their own task
kernels: {to: "7.2"}
seen: [7.2.12, 6.19.14, 6.16.3, 6.12.117]
cpus: {has: [pmu]}
crosses_privilege: true
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/166f10836a653dfa280d4335603b52f685b8b1ef
  credit: Dapeng Mi
  tried: Linux 7.3.8 has it, and passes the checks.
fixed_in_source:
  - path: kernel/events/core.c
    has: "Hardware skid can lead to a scenario where a PMI is"
effect: |
  A user-only sample whose interrupt comes in the kernel has the kernel's IP and registers.
cause: |
  The counter overflows in user mode, and its interrupt comes some instructions later. The sample
  is taken from the interrupt's registers, with no look at `exclude_kernel`.
symptoms:
  - checks: [test_skid_into_the_kernel_shows_no_kernel_register]
    message: "intr ABI word: expected 0, got {got}"
    where: got == 2
    example: "intr ABI word: expected 0, got 2"
  - checks: [test_skid_into_the_kernel_shows_no_kernel_register]
    message: "the sample's IP: expected 0, got {ip}"
    where: 0xffff << 48 <= ip < 1 << 64
    example: "the sample's IP: expected 0, got 0xffffffff970000ad"
  - checks: ["test_user_only_event_samples_user_mode[cycles*]"]
    message: "there is a kernel IP in a user-only sample"
    example: "there is a kernel IP in a user-only sample"
    sometimes: true
  - checks: [explore]
    message: "{:text} counter{:text}: there is a kernel IP in a {mode:word} sample"
    where: mode == 'user-only'
    # The model has no moment. The witness judges the same sample with one.
    needs: not moment or event.precise or not moment.state.in_user
    example: "a counter: there is a kernel IP in a user-only sample"
    sometimes: true

# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A 32-bit task's PC, LR and SP, where 32- and 64-bit consumers look for them
target: arm64
mailed:
  origin: arch/arm64/kernel/perf_regs.c as git blob 666b225aeb3ad in Linux's history
  # The text creates this file whole.
  replaces: [arch/arm64/kernel/perf_regs.c]
  # It is older than the VG register.
  expected_failures:
    test_vg_follows_the_vector_length: &unknown '^recorder .* perf record .*,vg .* exited with 129:\s+(Warning:\s+)?Unknown register "vg",'
    test_vg_in_streaming_mode_is_the_streaming_length: *unknown
    test_vg_needs_a_pmu_with_extended_registers: >-
      ^asking cycles and cpu-clock for VG gave \['EINVAL', 'EINVAL'\], not \['OK', 'EOPNOTSUPP'\](\n|$)
fails_without:
  test_compat_pc_is_copied_to_register_15: 'user register x15: expected'
  test_compat_lr_is_copied_to_register_30: 'user register lr: expected'
  test_compat_sp_is_copied_to_register_31: 'user register sp: expected'
  test_compat_copies_hold_inside_a_system_call: 'register x15: expected .*also wrong: lr, sp'
  test_32_bit_perf_reads_the_pc: 'user register x15: expected'
  test_random_program_against_the_cpu[cpu-clock-arm32]: 'register x15: expected'
  test_random_program_against_the_cpu[cycles-arm32]: 'register x15: expected'

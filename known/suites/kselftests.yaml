# SPDX-License-Identifier: GPL-2.0-only
# Why --suite kselftests cannot judge some cases. docs/tools.md describes the keys.
format: 1
limits:
  - checks: ["perf_events/mmap[perf_mmap.aux.*]"]
    message: SKIP      No AUX event found.
    without: [trace]
  - checks: ["x86/test_shadow_stack_64[Userfaultfd unavailable.]"]
    message: "[SKIP]\tUserfaultfd unavailable."
    without: [CONFIG_USERFAULTFD]
  - checks:
      - perf_events/sigtrap_threads[sigtrap_threads.enable_event]
      - perf_events/sigtrap_threads[sigtrap_threads.modify_and_enable_event]
      - perf_events/sigtrap_threads[sigtrap_threads.signal_stress]
      - perf_events/sigtrap_threads[sigtrap_threads.signal_stress_with_disable]
    message: "{:word}: Test terminated by timeout"
    needs: "'CONFIG_ARM64' in features"
    example: "signal_stress: Test terminated by timeout"
    reason: on arm64 a watchpoint fires again when its handler returns, as perf's tests/tests.h says

# SPDX-License-Identifier: GPL-2.0-only
# Why --suite kselftests cannot judge some cases. docs/tools.md describes the keys.
format: 1
limits:
  - checks: ["perf_events/mmap[perf_mmap.aux.*]"]
    message: SKIP      No AUX event found.
    reason: no emulated CPU has a trace unit
  - checks: ["x86/test_shadow_stack_64[Userfaultfd unavailable.]"]
    message: "[SKIP]\tUserfaultfd unavailable."
    without: [CONFIG_USERFAULTFD]

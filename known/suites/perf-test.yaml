# SPDX-License-Identifier: GPL-2.0-only
# Why --suite perf-test cannot judge some cases. docs/tools.md describes the keys.
format: 1
limits:
  # What the kernel was built without.
  - checks: ["Parse event definition strings[Test event parsing]"]
    message: "Event test failure: test {} 'syscalls:{event:word}'"
    where: event in ("*", "*:u")
    example: "Event test failure: test 1 'syscalls:*'"
    without: &syscalls [CONFIG_FTRACE_SYSCALLS]
  - checks: ["syscalls:sys_enter_openat event fields"]
    message: "test__syscall_openat_tp_fields: evsel__newtp"
    without: *syscalls
  - checks: ["mmap interface tests[Read samples using the mmap interface]"]
    message: evsel__new(sys_enter_getsid)
    without: *syscalls
  - checks: [perf trace exit race]
    message: "event syntax error: 'syscalls:sys_enter_exit_group'"
    without: *syscalls
  - checks: [perf trace record and replay]
    message: "Failed: cannot find *nanosleep syscall"
    without: *syscalls
  - checks: [perf trace summary]
    message: 'Error: cannot find enough pattern ^\s*(open|read|close).*[0-9]+%$ in the output'
    without: *syscalls
  - checks: [perf timechart tests]
    message: "perf timechart IO-only test [Failed: perf timechart command failed]"
    without: *syscalls
  - checks: [perf ftrace tests]
    message: ftrace is not supported on this system
    without: [CONFIG_FUNCTION_TRACER]
  - checks: [daemon operations]
    message: "FAILED: Timeout waiting for daemon to ping"
    without: [CONFIG_SIGNALFD, CONFIG_INOTIFY_USER]
  - checks: [perftool-testsuite_probe]
    message: "[ SKIP ] ## perf_probe :: test_basic :: testcase skipped"
    without: [CONFIG_DEBUG_FS]
  - checks: [perf record tests]
    message: Cgroup sampling [Failed missing output]
    without: [CONFIG_FHANDLE]
  # Of our CPUs only zen4 would then pass, since the others have no load latency.
  - checks: [perf c2c tests]
    message: "c2c record and report test [Failed: report failed]"
    without: [CONFIG_NUMA, ibs]

  # What our perf, our guest or our CPUs lack.
  - checks: ["'import perf' in python"]
    message: "ModuleNotFoundError: No module named 'perf'"
    reason: &python this perf has no Python
  - checks: [perf script task-analyzer tests]
    message: 'FAIL: "{:text}" Error message: "{:text}"'
    needs: output[0] == "Please specify a valid report script(see 'perf script -l' for listing)"
    example: 'FAIL: "invocation of perf script report task-analyzer command failed" Error message: ""'
    reason: *python
  - checks: [perf record tests]
    message: Uid sampling [Failed to record]
    reason: this perf has no BPF, which --uid needs
  - checks: [perf record tests]
    message: Leader sampling [Failed inconsistent cycles count]
    without: [exact-counts]
    reason: this CPU's cycles are the host's time, so two counters of them differ
  # The test stops there, so the files after it are not judged either.
  - checks: [Perf attribute expectations test]
    message: "FAILED '/opt/perf/tests/shell/attr/test-record-group-sampling{file}' - match failure"
    where: file in (1, 2)
    needs: not any(line.startswith("expected size=") for line in output)
    example: "FAILED '/opt/perf/tests/shell/attr/test-record-group-sampling2' - match failure"
    reason: this CPU has no event for cache misses, which two of its files need
  - checks: [perf data type profiling tests]
    message: "{mode:word} annotate [Failed: missing target data type]"
    where: mode in ("Basic", "Pipe")
    example: "Basic annotate [Failed: missing target data type]"
    without: [ibs]
    reason: &memory perf mem needs load latency, which only IBS has here
  # This script gives no reason, so all that it prints counts.
  - checks: [Test data symbol]
    message: Recording workload...
    needs: output[-2:] == ["Recording workload...", "Cleaning up files..."]
    without: [ibs]
    reason: *memory
  - checks: [perf top tests]
    message: "Basic perf top test [Failed: test_loop symbol not found]"
    reason: the script attaches after 0.1 s, when an emulated workload may not have its thread yet
  - checks: [Miscellaneous Intel PT testing]
    message: perf recording did not start
    reason: the script gives perf 5 s beside four spinning threads, which a busy host exceeds
  # The examples from here on are written after the scripts. The default kernel does not get so far.
  - checks: [perf trace enum augmentation tests]
    message: "{:text} timer:hrtimer_start({:text} mode: {},{:text})"
    example: "0.000 sh/90 timer:hrtimer_start(hrtimer: 0xffff0000, mode: 10, was_armed: 0)"
    reason: &arguments this perf has no BPF, which it needs to decode arguments
  - checks: [perf trace BTF general tests]
    message: "mv/{} {call:word}({:word}, 0x{:text}"
    where: call in ("renameat", "renameat2")
    example: "mv/90 renameat2(CWD, 0x7ffd0000, CWD, 0x7ffd0010, NOREPLACE) = 0"
    reason: *arguments
  - checks: [perftool-testsuite_probe]
    message: "-- [ FAIL ] -- perf_probe :: test_adding_kernel :: {part:text} ({:text})"
    where: >-
      part in ("listing added probe :: perf probe -l", "wildcard adding support",
      "non-existing variable")
    example: "-- [ FAIL ] -- perf_probe :: test_adding_kernel :: non-existing variable (command exitcode)"
    reason: &vmlinux the guest has no vmlinux, which three parts need
  - checks: [perftool-testsuite_probe]
    message: "[ FAIL ] ## perf_probe :: test_adding_kernel SUMMARY :: {failures} failures found"
    where: failures <= 3
    example: "[ FAIL ] ## perf_probe :: test_adding_kernel SUMMARY :: 3 failures found"
    reason: *vmlinux

<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="perfproof">
  <testsuite name="x86-cet" tests="8" failures="0" errors="0" skipped="3" time="16.1">
    <testcase classname="perfproof.x86-cet" name="test_get_stack_leaves_the_samples_callchain_alone[x86-64]" time="0.734">
      <properties>
        <property name="description" value="On an event with callchains, the program and the sample both get the user's frames." />
      </properties>
    </testcase>
    <testcase classname="perfproof.x86-cet" name="test_get_stack_leaves_the_samples_callchain_alone[i386]" time="0.285">
      <properties>
        <property name="description" value="On an event with callchains, the program and the sample both get the user's frames." />
      </properties>
    </testcase>
    <testcase classname="perfproof.x86-cet" name="test_get_stack_has_no_context_marker[x86-64]" time="0.195">
      <properties>
        <property name="description" value="On an event with callchains too, a user stack from bpf_get_stack() starts with the IP." />
      </properties>
      <skipped type="xfail" message="bpf_get_stack() gives PERF_CONTEXT_USER as a frame: the first frame: expected 0x10002a63, got 0xfffffffffffffe00">bpf_get_stack() gives PERF_CONTEXT_USER as a frame: the first frame: expected 0x10002a63, got 0xfffffffffffffe00
            expected    got
  the first frame 0x10002a63  0xfffffffffffffe00  &lt;--
The check: On an event with callchains too, a user stack from bpf_get_stack() starts with the IP.</skipped>
    </testcase>
    <testcase classname="perfproof.x86-cet" name="test_get_stack_has_no_context_marker[i386]" time="0.2">
      <properties>
        <property name="description" value="On an event with callchains too, a user stack from bpf_get_stack() starts with the IP." />
      </properties>
      <skipped type="xfail" message="bpf_get_stack() gives PERF_CONTEXT_USER as a frame: the first frame: expected 0x1000296e, got 0xfffffffffffffe00">bpf_get_stack() gives PERF_CONTEXT_USER as a frame: the first frame: expected 0x1000296e, got 0xfffffffffffffe00
            expected    got
  the first frame 0x1000296e  0xfffffffffffffe00  &lt;--
The check: On an event with callchains too, a user stack from bpf_get_stack() starts with the IP.</skipped>
    </testcase>
    <testcase classname="perfproof.x86-cet" name="test_a_new_period_takes_effect_at_once[x86-64]" time="0.291">
      <properties>
        <property name="description" value="After PERF_EVENT_IOC_PERIOD, the old period is dropped and samples are the new one apart." />
      </properties>
    </testcase>
    <testcase classname="perfproof.x86-cet" name="test_a_new_period_takes_effect_at_once[i386]" time="0.195">
      <properties>
        <property name="description" value="After PERF_EVENT_IOC_PERIOD, the old period is dropped and samples are the new one apart." />
      </properties>
    </testcase>
    <testcase classname="perfproof.x86-cet" name="test_redirected_output_is_taken_back[x86-64]" time="0.361">
      <properties>
        <property name="description" value="After SET_OUTPUT with -1, an event's samples no longer go to the other event's buffer." />
      </properties>
    </testcase>
    <testcase classname="perfproof.x86-cet" name="test_redirected_output_is_taken_back[i386]" time="0.233">
      <properties>
        <property name="description" value="After SET_OUTPUT with -1, an event's samples no longer go to the other event's buffer." />
      </properties>
      <skipped type="xfail" message="A 32-bit task cannot pass -1 to PERF_EVENT_IOC_SET_OUTPUT: PERF_EVENT_IOC_SET_OUTPUT failed with EBADF">A 32-bit task cannot pass -1 to PERF_EVENT_IOC_SET_OUTPUT: PERF_EVENT_IOC_SET_OUTPUT failed with EBADF
The check: After SET_OUTPUT with -1, an event's samples no longer go to the other event's buffer.</skipped>
    </testcase>
  </testsuite>
</testsuites>

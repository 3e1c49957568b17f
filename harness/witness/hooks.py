# SPDX-License-Identifier: GPL-2.0-only
"""The kernel functions at which the CPU's log takes note. Each has an option of the plugin."""

from harness.core.errors import KernelLacks
from harness.core.symbols import SymbolTable

# The compiler may give a static function's copy a suffix.
_COPY = r"(\.(isra|constprop|part|llvm)\.\d+)*"
_DELIVERS_SIGNALS = "arch_do_signal_or_restart|do_signal"
_NEEDED = {
    "counter": "perf_event_overflow",
    "timer": "perf_swevent_hrtimer",
    "software": "_?__perf_sw_event",
    "overflow": "__perf_event_overflow",
    "sample": "perf_output_sample",
    "end": "perf_output_end",
    "switch": "__switch_to",
    "fork": "wake_up_new_task",
    "exec": "begin_new_exec",
    "exit": "do_exit",
    # Only the outermost wrapper, so that each call is one note.
    "open": r"__(?!do_|se_)\w+_sys_perf_event_open",
    "leave": "__perf_event_task_sched_out",
    "arrive": f"__perf_event_task_sched_in|finish_task_switch{_COPY}",
}
_OPTIONAL = {
    "precise": rf"setup_\w*pebs\w*_sample_data{_COPY}",
    "pause": rf"(_*event_sched_out|perf_log_throttle|perf_event_throttle\w*){_COPY}",
    "clone": "kernel_clone",
    "detour": rf"({_DELIVERS_SIGNALS}|get_signal|ptrace_notify){_COPY}",
    "unshare": "ksys_unshare",
    "setns": "pidns_install",
    "newfile": "anon_inode_getfile",
    "unstable": "clear_sched_clock_stable",
    # These are for a rewinding guest.
    "fault": "asm_exc_page_fault|do_mem_abort",
    "print": "vprintk_store|printk_get_next_message",
    "halt": "machine_(halt|power_off)",
}


class Hooks:
    def __init__(self, symbols: SymbolTable, rewriters: str) -> None:
        """REWRITERS change a task's saved registers."""
        if not symbols.matching(_DELIVERS_SIGNALS):
            # Older arm64 kernels have it inlined there.
            rewriters += "|do_notify_resume"
        patterns = _NEEDED | _OPTIONAL | {"rewrite": rewriters}
        wanted = symbols.only("|".join(patterns.values()))
        self._found = {option: wanted.matching(pattern) for option, pattern in patterns.items()}
        if missing := [pattern for option, pattern in _NEEDED.items() if not self._found[option]]:
            raise KernelLacks(
                f"verify needs the kernel function {missing[0]}, which this one lacks"
            )

    @property
    def sees_events_stop(self) -> bool:
        """The compiler may have left no function of that name."""
        return any("sched_out" in name for name in self._found["pause"])

    @property
    def tells_precise_from_plain(self) -> bool:
        return bool(self._found["precise"])

    @property
    def tells_events_apart(self) -> bool:
        return bool(self._found["newfile"])

    @property
    def clock_may_be_unstable(self) -> bool:
        return bool(self._found["unstable"])

    def options(self) -> list[str]:
        return [
            f"{option}={code.start:#x}" + (f"-{code.stop:#x}" if option == "timer" else "")
            for option, functions in self._found.items()
            for code in functions.values()
        ]

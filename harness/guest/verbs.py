# SPDX-License-Identifier: GPL-2.0-only
"""What an actor can be asked to do. images/actor/ has the code of each."""

from collections.abc import Sequence
from typing import NamedTuple

DATA_SIZE = 0x10000

Argument = int | bytes | str


class Verb(NamedTuple):
    # Those in brackets may be left out, and are then 0.
    parameters: str
    meaning: str


# It may run for as long as the check lasts, and gives no error.
WORK = {
    "tick": Verb("count [kind] [gives_way]", "Make ticks. Gives how many the task has begun."),
    "burn": Verb("nanoseconds", "Spin for that much CPU time."),
    "spin": Verb(
        "laps rounds [second]",
        "Run `first_loop` or `second_loop`, and give way after each round."
        " A lap is two instructions, one of them a branch.",
    ),
    "thumb_spin": Verb("laps", "Only on arm32: a lap is four T32 instructions, one a branch."),
    "walk": Verb("count", "Call two short functions in turn, at `left_leg` and `right_leg`."),
    "nap": Verb("count microseconds", "Sleep until the task has left its CPU COUNT times."),
}
VERBS = WORK | {
    "touch": Verb("address count [distance]", "Store to COUNT bytes that lie DISTANCE apart."),
    "look": Verb("address", "Load a byte, and give it."),
    "peek": Verb("address size", "Copy memory to the actor's `data`."),
    "poke": Verb("address value", "Store 64 bits at once."),
    "mmap": Verb("address length protection flags fd [offset]", "mmap(), in any ABI."),
    "page_size": Verb("", "The size of a page."),
    "poll": Verb("fd milliseconds [events]", "Wait for POLLIN or EVENTS. Gives those that came."),
    "now": Verb("clock", "That clock's nanoseconds."),
    "sleeps": Verb("", "How often the task has left its CPU of its own accord."),
    "switches": Verb("", "How often the task has left its CPU for any reason."),
    "get": Verb("size", "Replace the path in `data` by the start of that file. Gives its size."),
    "put": Verb("path text", "Write to a file that exists."),
    "returns": Verb("", "Put the addresses that `Actor.returns` gives in `data`."),
    "rdpmc": Verb("address", "The count of the event whose user page that is, by no system call."),
    "counter": Verb("number", "Read one of the CPU's counters, with no system call."),
    "time_stamp": Verb("", "Read the CPU's time stamp counter."),
    "fork": Verb("mailbox", "For `Actor.fork`."),
    "thread": Verb("mailbox", "For `Actor.thread`."),
    "exec": Verb("path", "Become that program, which must be an actor's, such as `stage.program`."),
    "exit": Verb("[last_laps]", "For `Actor.exit`."),
    "await_exit": Verb("tid mailbox", "For `Actor.exit`."),
    "become": Verb("uid [capabilities]", "Change the user, and keep this mask of capabilities."),
    "catch": Verb("signal", "Note each such signal from now on, for `Actor.signals`."),
    "caught": Verb("", "For `Actor.signals`."),
    "block": Verb("signal is_blocked", "Block a signal, or unblock it."),
    "detour": Verb("way [mailbox]", "Call detour(), and leave it in one of the ways of `Detour`."),
    "resume": Verb("", "After `Detour.PAUSE`, return from detour(). Gives its result."),
    "dare": Verb("", "For `Actor.dare`."),
}
# With the fewest arguments that each takes.
SYSTEM_CALLS = {
    **dict.fromkeys(("brk", "getpid", "getsid", "gettid"), 0),
    **dict.fromkeys(
        ("close", "delete_module", "memfd_create", "prctl", "ptrace", "setns", "umount2"), 1
    ),
    **dict.fromkeys(("unshare", "wait4", "perf_event_open"), 1),
    **dict.fromkeys(("fcntl", "ioctl", "mkdirat", "mprotect", "munmap", "openat", "unlinkat"), 2),
    **dict.fromkeys(("bpf", "fchmodat", "madvise", "mount", "mremap", "prlimit64", "read"), 3),
    "sched_setaffinity": 3,
    "statx": 5,
}

_TEXT = ("path", "text")
# With anything else the actor would not come back, or would write past its mailbox.
_RANGES = {
    **dict.fromkeys(("count", "rounds", "nanoseconds", "microseconds", "last_laps"), range(2**63)),
    "laps": range(1, 2**63),
    "size": range(DATA_SIZE + 1),
}


def require_a_request(verb: str, arguments: Sequence[Argument]) -> None:
    """The actor would take a missing argument for 0, and text for a large number."""
    __tracebackhide__ = True
    if verb in SYSTEM_CALLS:
        if not (least := SYSTEM_CALLS[verb]) <= len(arguments) <= 6:
            raise ValueError(f"{verb}() takes {least} to 6 arguments, and got {len(arguments)}")
        return
    if verb not in VERBS:
        raise ValueError(f"an actor has no verb {verb!r}; docs/api.md lists them")
    names = VERBS[verb].parameters.split()
    call = f"{verb}({', '.join(names)})"
    if not sum(name[0] != "[" for name in names) <= len(arguments) <= len(names):
        raise ValueError(f"{call} cannot take {len(arguments)} arguments")
    for name, value in zip((name.strip("[]") for name in names), arguments, strict=False):
        if name in _TEXT:
            fits = isinstance(value, str | bytes)
        elif isinstance(value, int):
            fits = name not in _RANGES or value in _RANGES[name]
        else:
            fits = name == "address"
        if not fits:
            raise ValueError(f"{call} cannot take {value!r} as its {name}")

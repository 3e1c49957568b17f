# SPDX-License-Identifier: GPL-2.0-only
"""A task in the guest that does what a check says. images/actor/ is its other half."""

import errno
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from mmap import MAP_ANONYMOUS, MAP_PRIVATE, PROT_READ, PROT_WRITE
from typing import NamedTuple, Self

from harness.checks.mismatch import Mismatch
from harness.checks.values import answer_name
from harness.core.deadline import waits
from harness.guest.verbs import DATA_SIZE, WORK, Argument, require_a_request

START, FINISH, HOLD = 1, 2, 4
# For an actor's openat() and the like.
AT_FDCWD = -100

_STAGE_ADDRESS, _MAILBOX_SIZE, _ACTORS = 0x60000000, DATA_SIZE + 4096, 16
_REQUEST = struct.Struct("<5I28s6Q")
# A request with no steps ends the program.
FAREWELL = bytes(_REQUEST.size)
# Where a mailbox says that the result is still to come.
_IS_BUSY = DATA_SIZE + _REQUEST.size + 8
_DIED = -(1 << 63)
_SIGNAL = struct.Struct("<8q")
_MOST_SIGNALS = 256

# Sends a request, and gives so many bytes of its answer. The text says what is being done.
Ask = Callable[[bytes, int, str], bytes]


class Detour(IntEnum):
    """What the function detour() does. Where it returns, that is 100 plus this number."""

    RETURN, FORK, JUMP, PAUSE, SIGNAL = range(5)


class Signal(NamedTuple):
    """A siginfo_t. Which fields mean anything depends on its code."""

    number: int
    code: int
    fd: int
    address: int
    perf_data: int
    perf_type: int
    perf_flags: int
    # How many ticks the actor had begun.
    ticks: int


class FileIdentity(NamedTuple):
    major: int
    minor: int
    inode: int


@dataclass
class Cast:
    """What the actors of one stage share."""

    ask: Ask
    patience: float
    actors: list["Actor"]
    # Whether the last request was held.
    is_holding: bool = False

    def collect(self) -> None:
        """What was started and never finished may go on, but must not have failed."""
        __tracebackhide__ = True
        if self.is_holding:
            raise ValueError("the check ended with a request that was held, and so never began")
        for actor in self.actors:
            actor._collect()


class Actor:
    """A thread or a process. It sleeps except while it carries out a request."""

    def __init__(self, cast: Cast, pid: int, tid: int, pointer_size: int) -> None:
        if len(cast.actors) == _ACTORS:
            raise ValueError(f"a stage has room for {_ACTORS} actors")
        self._cast, self._index = cast, len(cast.actors)
        cast.actors.append(self)
        self.pid, self.tid, self.pointer_size = pid, tid, pointer_size
        # Where bytes that are given as arguments lie in its memory.
        self.data_address = _STAGE_ADDRESS + self._index * _MAILBOX_SIZE
        # What the last request left there, as far as it was wanted.
        self.data = b""
        # The verb whose result `finish` is still to give.
        self._started = ""

    def attempt(self, verb: str, *arguments: Argument, wanted: int = 0, data: bytes = b"") -> int:
        """A system call or a verb, with its result or negative error.

        An argument that is text or bytes is put in its memory, after DATA, and passed as a pointer.
        """
        __tracebackhide__ = True
        require_a_request(verb, arguments)
        return self._request(START | FINISH, verb, arguments, wanted, data)

    def do(self, verb: str, *arguments: Argument, wanted: int = 0, data: bytes = b"") -> int:
        """The same, where an error fails the check."""
        __tracebackhide__ = True
        return succeeded(f"{verb}()", self.attempt(verb, *arguments, wanted=wanted, data=data))

    def dare(self, verb: str, *arguments: int) -> int:
        """Like `attempt`, where a fault of the CPU gives -EFAULT."""
        require_a_request(verb, arguments)
        return self._request(START | FINISH, "dare", arguments, data=_c(verb))

    def start(self, verb: str, *arguments: Argument, hold: bool = False) -> None:
        """Without waiting for the result, which `finish` gives.

        With HOLD, it begins at the same moment as the next request that is not held, also one of
        the observer's. If the work fails and `finish` is never called, the check is an error.
        The observer passes no request on while it works itself.
        """
        __tracebackhide__ = True
        require_a_request(verb, arguments)
        self._request(START | HOLD * hold, verb, arguments)
        self._started = verb

    def finish(self) -> int:
        """Wait for what was started, and give its result or negative error."""
        __tracebackhide__ = True
        verb, self._started = self._started, ""
        if not verb:
            raise ValueError("finish(): this actor has started nothing")
        return self._request(FINISH, verb, ())

    def tick(self, count: int = 1, kind: int = 0) -> None:
        """Each tick passes `in_step`, stores to `watched`, and makes a system call of its kind."""
        self.do("tick", count, kind, False)

    def burn(self, milliseconds: int) -> int:
        """Spin for this much CPU time. Gives its nanoseconds, without those around a switch."""
        return self.do("burn", milliseconds * 1_000_000)

    def now(self, clock: int = time.CLOCK_MONOTONIC) -> int:
        """That clock's nanoseconds."""
        return self.do("now", clock)

    def fork(self) -> Self:
        """A new process, which is an actor too."""
        child = self.do("fork", len(self._cast.actors))
        return self._greeted(child, child)

    def fork_in_detour(self) -> Self:
        """Both tasks return from the function detour()."""
        child = self.do("detour", Detour.FORK, len(self._cast.actors))
        return self._greeted(child, child)

    def thread(self) -> Self:
        """A new thread, which is an actor too."""
        return self._greeted(self.pid, self.do("thread", len(self._cast.actors)))

    def exit(self, laps: int = 0) -> None:
        """When this returns, the task is gone. It runs LAPS of `first_loop` as its last work."""
        self.do("exit", laps)
        self._cast.actors[0].do("await_exit", self.tid, self._index)

    def attempt_move(self, cpu: int) -> int:
        """Bind it to that CPU. Gives 0 or a negative error."""
        return self.attempt("sched_setaffinity", 0, 8, struct.pack("<Q", 1 << cpu))

    def move_to(self, cpu: int) -> None:
        """The same, where an error fails the check."""
        succeeded("sched_setaffinity()", self.attempt_move(cpu))

    def settle(self) -> None:
        """Wait until it is off its CPU, as it is after each request that has been answered."""
        observer, path = self._cast.actors[0], f"/proc/{self.tid}/syscall"
        self.until("the actor's sleep", lambda: not observer.read(path).startswith("running"))

    def until(self, what: str, has_happened: Callable[[], object], seconds: float = 15) -> None:
        """For what the kernel does in its own time."""
        __tracebackhide__ = True
        if not any(has_happened() for _ in waits(seconds * self._cast.patience)):
            raise Mismatch(f"{what} never came")

    def read(self, path: str) -> str:
        """The start of a text file."""
        size = succeeded(f"reading {path}", self.attempt("get", 2048, data=_c(path), wanted=2048))
        return self.data[:size].decode(errors="replace").strip()

    def write(self, path: str, value: object) -> None:
        """Write VALUE as text to a file that exists."""
        succeeded(f"writing {value} to {path}", self.attempt("put", path, str(value)))

    def identify(self, path: str) -> FileIdentity:
        """A file's device and inode, as statx() gives them."""
        self.do("statx", AT_FDCWD, path, 0, 0x7FF, self.data_address, wanted=144, data=bytes(256))
        inode, major, minor = struct.unpack("<32xQ96xII", self.data)
        return FileIdentity(major, minor, inode)

    def peek(self, address: int, size: int) -> bytes:
        """SIZE bytes of its memory."""
        found = b""
        while part := min(size - len(found), DATA_SIZE):
            self.do("peek", address + len(found), part, wanted=part)
            found += self.data
        return found

    def allocate(self, size: int, flags: int = MAP_PRIVATE) -> int:
        """The address of new memory, none of which is touched yet."""
        return self.do("mmap", 0, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0)

    def signals(self) -> list[Signal]:
        """All that it has caught since the verb `catch`."""
        count = self.do("caught", wanted=_MOST_SIGNALS * _SIGNAL.size)
        return [Signal(*fields) for fields in _SIGNAL.iter_unpack(self.data)][:count]

    def returns(self) -> tuple[int, ...]:
        """The return addresses that step(), its caller, and the two legs of `walk` have seen."""
        self.do("returns", wanted=32)
        return struct.unpack("<4Q", self.data)

    def _greeted(self, pid: int, tid: int) -> Self:
        """The first request tells the stage whom to end when it closes."""
        child = type(self)(self._cast, pid, tid, self.pointer_size)
        child.do("gettid")
        return child

    def _collect(self) -> None:
        __tracebackhide__ = True
        if not (verb := self._started):
            return
        if self._index and self._goes_on():
            return
        if (result := self.finish()) < 0:
            raise ValueError(
                f"{verb}() failed with {answer_name(result)}, and the check never called finish()"
            )

    def _goes_on(self) -> bool:
        """A request that can fail is given the time to, unless it sleeps."""
        observer, path = self._cast.actors[0], _c(f"/proc/{self.tid}/syscall")

        def state() -> int:
            """The first letter of what it is doing, or a negative error."""
            size = observer.attempt("get", 1, data=path, wanted=1)
            return observer.data[0] if size > 0 else size

        if self._started not in WORK:
            self.until(f"the end of {self._started}()", lambda: state() != ord("r"))
        is_gone = -state() in (errno.ENOENT, errno.ESRCH)
        return not is_gone and any(observer.peek(self.data_address + _IS_BUSY, 4))

    def _request(
        self,
        steps: int,
        verb: str,
        arguments: tuple[Argument, ...],
        wanted: int = 0,
        data: bytes = b"",
    ) -> int:
        __tracebackhide__ = True
        if self._started:
            raise ValueError(
                f"{verb}(): this actor has not been told to finish() {self._started}()"
            )
        if verb in ("exec", "exit") and not self._index:
            raise ValueError(f"{verb}(): the observer cannot, since it passes every request on")
        words = [0] * 6
        for place, argument in enumerate(arguments):
            if isinstance(argument, int):
                words[place] = argument % 2**64
            else:
                data += bytes(-len(data) % 8)
                words[place] = self.data_address + len(data)
                data += _c(argument) if isinstance(argument, str) else argument
        if verb in ("get", "dare") and not data:
            raise ValueError(f"{verb}() needs `data`")
        if not (len(data) <= DATA_SIZE and 0 <= wanted <= DATA_SIZE):
            raise ValueError(f"{verb}(): a request and its answer hold up to {DATA_SIZE} bytes")
        self._cast.is_holding = bool(steps & HOLD)
        head = _REQUEST.pack(self._index, self.tid, steps, len(data), wanted, verb.encode(), *words)
        answer = self._cast.ask(head + data, 8 + wanted, f"{verb}()")
        result, self.data = int.from_bytes(answer[:8], "little", signed=True), answer[8:]
        if result == _DIED:
            raise Mismatch(f"the task died in {verb}()")
        return result


def succeeded(what: str, result: int) -> int:
    __tracebackhide__ = True
    if result < 0:
        raise Mismatch(f"{what} failed with {answer_name(result)}")
    return result


def _c(text: str) -> bytes:
    return text.encode() + b"\0"

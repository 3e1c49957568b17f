# SPDX-License-Identifier: GPL-2.0-only
"""Small BPF programs, written as instructions so that no target needs a BPF compiler."""

import struct

from harness import CONTEXT_USER, Ioctl

from .scenes import tick_source

KPROBE, TRACEPOINT, PERF_EVENT = 2, 5, 7
ARRAY, PERF_EVENT_ARRAY, STACK_TRACE = 2, 4, 7
HELPERS = {
    "perf_event_read": 22,
    "perf_event_output": 25,
    "get_stackid": 27,
    "perf_event_read_value": 55,
    "perf_prog_read_value": 56,
    "get_stack": 67,
    "read_branch_records": 119,
    "get_task_stack": 141,
    "get_current_task_btf": 158,
    "get_attach_cookie": 174,
}
USER_STACK, CURRENT_CPU = 1 << 8, 0xFFFFFFFF
# Arguments of a helper: the program's context, the buffer that `Program.outcome` gives, and, as
# the first only, the running task.
CONTEXT, BUFFER, TASK = "context", "buffer", "task"
BUFFER_SIZE = 768

_CREATE_MAP, _LOOKUP, _UPDATE, _LOAD, _INFO, _CREATE_LINK = 0, 1, 2, 5, 15, 28
_MOVE, _MOVE_NUMBER, _ADD_NUMBER, _WIDE = 0xBF, 0xB7, 0x07, 0x18
_LOAD_WORD, _STORE_WORD, _ATOMIC, _CALL, _EXIT = 0x79, 0x7B, 0xDB, 0x85, 0x95
_MAP, _MAP_VALUE, _FUNCTION = 1, 2, 1
_HEAD = struct.Struct("<Qq")


def _instruction(code, target=0, source=0, offset=0, number=0):
    return struct.pack("<BBhI", code, source << 4 | target, offset, number % 2**32)


def _wide(target, kind, number):
    return _instruction(_WIDE, target, kind, 0, number) + _instruction(0, number=number >> 32)


def _bpf(actor, command, fields, data=b"", wanted=0):
    return actor.do("bpf", command, fields, len(fields), data=data, wanted=wanted)


def without_marker(frames):
    """From a sample's callchain, the helpers take the mark of its user half too."""
    return frames[frames[0] == CONTEXT_USER :]


class Map:
    def __init__(self, actor, kind, value_size, entries=1):
        self.actor, self.value_size = actor, value_size
        self.fd = _bpf(actor, _CREATE_MAP, struct.pack("<4I", kind, 4, value_size, entries))

    def __getitem__(self, key):
        self._access(_LOOKUP, key, bytes(self.value_size))
        return self.actor.data[8:]

    def __setitem__(self, key, event):
        self._access(_UPDATE, key, struct.pack("<I", event.fd))

    def _access(self, command, key, value):
        at, data = self.actor.data_address, struct.pack("<Q", key) + value
        _bpf(self.actor, command, struct.pack("<4Q", self.fd, at, at + 8, 0), data, len(data))


class Program:
    """It counts its runs, calls one helper, keeps what that gave, and returns VERDICT.

    In place of a helper's name, a number is the offset of two words of the context to keep.
    With CALLS, it also calls an empty function of its own.
    """

    def __init__(self, actor, kind, helper=None, *arguments, verdict=1, name="probe", calls=False):
        self.actor, self._map = actor, Map(actor, ARRAY, _HEAD.size + BUFFER_SIZE)
        code = _instruction(_MOVE, 6, 1) + _wide(7, _MAP_VALUE, self._map.fd)
        code += _instruction(_MOVE_NUMBER, 1, number=1) + _instruction(_ATOMIC, 7, 1)
        if isinstance(helper, int):
            for word in (0, 8):
                code += _instruction(_LOAD_WORD, 1, 6, helper + word)
                code += _instruction(_STORE_WORD, 7, 1, _HEAD.size + word)
        elif helper:
            code += b"".join(map(self._argument, range(1, 6), arguments))
            code += _instruction(_CALL, number=HELPERS[helper]) + _instruction(_STORE_WORD, 7, 0, 8)
        code += _instruction(_MOVE_NUMBER, 0, number=verdict) + _instruction(_EXIT)
        if calls:
            code = (
                code[:8]
                + _instruction(_CALL, source=_FUNCTION, number=len(code) // 8 - 1)
                + code[8:]
            )
            code += _instruction(_MOVE_NUMBER) + _instruction(_EXIT)
        at = actor.data_address
        fields = struct.pack("<IIQQ24x16s", kind, len(code) // 8, at + 8, at, name.encode())
        self.fd = _bpf(actor, _LOAD, fields, b"GPL".ljust(8, b"\0") + code)

    def outcome(self):
        """How often it ran, and from its last run the helper's result and the buffer's words."""
        value = self._map[0]
        words = struct.unpack_from(f"<{BUFFER_SIZE // 8}Q", value, _HEAD.size)
        return *_HEAD.unpack_from(value), words

    def describe(self):
        """Its id and tag, and the address and length of its machine code."""
        at, info = self.actor.data_address, bytearray(160)
        # nr_jited_ksyms and nr_jited_func_lens, and where each is to go.
        struct.pack_into("<IIQQ", info, 104, 1, 1, at + 144, at + 152)
        _bpf(self.actor, _INFO, struct.pack("<IIQ", self.fd, 128, at), bytes(info), len(info))
        return struct.unpack("<4xI8s128xQI4x", self.actor.data)

    def link(self, event, cookie):
        perf_event = 41
        fields = struct.pack("<4IQ", self.fd, event.fd, perf_event, 0, cookie)
        return _bpf(self.actor, _CREATE_LINK, fields)

    @staticmethod
    def _argument(register, value):
        if value == CONTEXT:
            return _instruction(_MOVE, register, 6)
        if value == TASK:
            call = _instruction(_CALL, number=HELPERS["get_current_task_btf"])
            return call + _instruction(_MOVE, register, 0)
        if value == BUFFER:
            return _instruction(_MOVE, register, 7) + _instruction(_ADD_NUMBER, register, number=16)
        if isinstance(value, Map):
            return _wide(register, _MAP, value.fd)
        return _wide(register, 0, value)


def attached(stage, source, actor, program, **fields):
    event = stage.open(source, actor, **{"sample_period": 1, **fields})
    event.ioctl(Ioctl.SET_BPF, program.fd)
    return event


def at_breakpoint(stage, actor, *call, verdict=1, **fields):
    program = Program(stage.observer, PERF_EVENT, *call, verdict=verdict)
    return program, attached(stage, tick_source(stage, "breakpoint"), actor, program, **fields)

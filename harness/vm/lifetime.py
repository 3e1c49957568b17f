# SPDX-License-Identifier: GPL-2.0-only
"""What every kind of machine does on entering and leaving a `with` block."""

import abc
import contextlib
from typing import Self


class Lifetime(abc.ABC):
    """A failed start and a normal end share one clean-up."""

    def __init__(self) -> None:
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    @abc.abstractmethod
    def _start(self) -> None: ...

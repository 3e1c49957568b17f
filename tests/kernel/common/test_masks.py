# SPDX-License-Identifier: GPL-2.0-only
"""Sparse register masks, and the order of their values."""

import pytest

from harness import assert_answers, assert_each

PATTERNS = {"every-third": slice(1, None, 3), "first": slice(1), "last-two": slice(-2, None)}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_sparse_mask_gives_its_registers_in_bit_order(guest, promises, artifacts, pattern):
    """A mask with gaps gives just its registers, in the order of their bits."""
    names = promises.general[PATTERNS[pattern]]
    # perf is given the names in bit order; the kernel sees only the mask.
    run = guest.record(f"spin-{artifacts.target.abi.name}", user_regs=names)
    for hold in run.holds("phase"):
        samples = promises.assert_held(run.samples, hold, "user", only=set(names))
        assert_each(
            samples, lambda sample: sample.intr and "the sample has interrupt registers, unasked"
        )


def test_user_and_interrupt_masks_are_independent(guest, promises, artifacts, event):
    """The user and the interrupt registers of one sample each follow their own mask."""
    user, intr = promises.general[0::2], promises.general[1::2]
    run = guest.record(
        f"spin-{artifacts.target.abi.name}", event=event, user_regs=user, intr_regs=intr
    )
    for hold in run.holds("phase"):
        promises.assert_held(run.samples, hold, "user", only=set(user))
        promises.assert_held(run.samples, hold, "intr", only=set(intr))


def test_interrupt_registers_alone(guest, promises, artifacts, event):
    """Interrupt registers hold the task's values when no user register is asked for."""
    run = guest.record(
        f"spin-{artifacts.target.abis[-1].name}", event=event, intr_regs=promises.general
    )
    for hold in run.holds("phase"):
        promises.assert_held(run.samples, hold, "intr")


@pytest.mark.parametrize("source", ["user", "intr"])
def test_empty_mask_is_refused(guest, source):
    """An event that samples registers with an empty mask gets EINVAL."""
    assert_answers(guest.open_events([0], source=source, kind=1, config=0), "EINVAL")
    assert_answers(guest.open_events([1], source=source, kind=1, config=0), "OK")

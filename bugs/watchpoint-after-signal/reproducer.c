// SPDX-License-Identifier: GPL-2.0-only
/* For arm64. Six stores with a period of 2 should raise three signals. */
#include "../repro.h"

#include <linux/hw_breakpoint.h>

static volatile int watched, signals;

static void count_signal(int number)
{
	signals += number == SIGTRAP;
}

int main(void)
{
	signal(SIGTRAP, count_signal);
	OPEN(0, -1, -1, 0, .type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_W,
	     .bp_addr = (uintptr_t)&watched, .bp_len = 4, .sample_period = 2, .exclude_kernel = 1,
	     .sigtrap = 1, .remove_on_exec = 1);
	for (int i = 0; i < 6; i++)
		watched = i;
	return verdict("the number of signals", signals, 3, 3);
}

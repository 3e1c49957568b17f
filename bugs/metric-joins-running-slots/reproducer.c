// SPDX-License-Identifier: GPL-2.0-only
/* For a CPU with topdown metrics. Each lap of the loop takes at least one slot. */
#include "../repro.h"

#define LAPS 10000
#define RAW(number) .type = PERF_TYPE_RAW, .config = number, .exclude_kernel = 1

int main(void)
{
	int slots = OPEN(0, -1, -1, 0, RAW(0x400));
	uint64_t before = read_word(slots, 0);

	OPEN(0, -1, slots, 0, RAW(0x8000));
	for (volatile int i = 0; i < LAPS; i++)
		;
	return verdict("the slots of the loop", read_word(slots, 0) - before, LAPS, 1000 * LAPS);
}

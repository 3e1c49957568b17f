// SPDX-License-Identifier: GPL-2.0-only
/* An enabled software event should go on counting when a counter joins its group. */
#include "../repro.h"

int main(void)
{
	int leader = OPEN(0, -1, -1, 0, SOFTWARE(TASK_CLOCK), .disabled = 1);
	uint64_t before;

	TRY(ioctl(leader, PERF_EVENT_IOC_ENABLE, 0));
	OPEN(0, -1, leader, 0, HARDWARE(CPU_CYCLES));
	before = read_word(leader, 0);
	burn(10 * MS);
	return verdict("task-clock in 10 ms", read_word(leader, 0) - before, 9 * MS, -1);
}

// SPDX-License-Identifier: GPL-2.0-only
/* A dummy event should count nothing, whatever its neighbour does. */
#include "../repro.h"

int main(void)
{
	int dummy;
	pid_t child;

	move_to(1);
	/* A child gets its copies in the order of their CPUs, which is the other way round. */
	OPEN(0, 1, -1, 0, SOFTWARE(TASK_CLOCK), .inherit = 1, .inherit_stat = 1);
	dummy = OPEN(0, -1, -1, 0, SOFTWARE(DUMMY), .inherit = 1, .inherit_stat = 1);
	child = TRY(fork());
	for (int turn = 0; turn < 20; turn++) {
		burn(MS);
		sched_yield();
	}
	if (!child)
		return 0;
	TRY(wait(NULL));
	return verdict("the dummy's count", read_word(dummy, 0), 0, 0);
}

// SPDX-License-Identifier: GPL-2.0-only
/* A child runs for 300 ms on another CPU than its event's, and exits. */
#include "../repro.h"

int main(void)
{
	uint64_t before;
	int event;

	move_to(1);
	event = OPEN(0, 0, -1, 0, SOFTWARE(DUMMY), .inherit = 1,
		     .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED);
	/* An event that is not inherited keeps the two tasks from swapping theirs. */
	OPEN(0, -1, -1, 0, SOFTWARE(DUMMY));
	before = read_word(event, 1);
	if (!TRY(fork())) {
		burn(300 * MS);
		_exit(0);
	}
	wait(NULL);
	return verdict("the growth of time_enabled", read_word(event, 1) - before, 270 * MS, -1);
}

// SPDX-License-Identifier: GPL-2.0-only
/* PR_TASK_PERF_EVENTS_DISABLE should stop the caller's event, whatever its children have done. */
#include "../repro.h"
#include <sys/prctl.h>

int main(int argc, char **argv)
{
	uint64_t before;
	int event;

	if (argc > 1)
		return 0;
	move_to(0);
	event = OPEN(0, -1, -1, 0, SOFTWARE(TASK_CLOCK), .inherit = 1, .remove_on_exec = 1);
	/* The parent sleeps at once, so the child runs straight after it. */
	if (!TRY(vfork()))
		_exit(execl(argv[0], argv[0], "end", NULL));
	TRY(wait(NULL));
	TRY(prctl(PR_TASK_PERF_EVENTS_DISABLE));
	before = read_word(event, 0);
	burn(20 * MS);
	return verdict("the nanoseconds counted since", read_word(event, 0) - before, 0, 0);
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * For an Intel CPU with LBR. It closes an event while its task exits, for up to a minute.
 * That makes the kernel warn in refcount_warn_saturate().
 */
#include "../repro.h"

int main(void)
{
	volatile int *go = (int *)TRY(mmap(NULL, 4096, PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	int64_t end = now(CLOCK_MONOTONIC) + 60000 * MS;

	move_to(0);
	while (now(CLOCK_MONOTONIC) < end) {
		pid_t child;
		int event;

		*go = 0;
		if (!(child = TRY(fork()))) {
			move_to(1);
			for (*go = 1; *go == 1;)
				;
			_exit(0);
		}
		while (!*go)
			sched_yield();
		event = OPEN(child, -1, -1, 0, HARDWARE(INSTRUCTIONS), .sample_period = 1 << 30,
			     .disabled = 1, .sample_type = PERF_SAMPLE_BRANCH_STACK,
			     .branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK);
		*go = 2;
		for (volatile int delay = rand() % 20000; delay > 0; delay--)
			;
		close(event);
		TRY(wait(NULL));
	}
	puts("see the kernel's log");
	return 2;
}

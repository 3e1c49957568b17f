// SPDX-License-Identifier: GPL-2.0-only
/* For arm64. A task with no event should get SIGILL when it reads a counter. */
#include "../repro.h"

int main(void)
{
	uint64_t cycles;
	int status;

	put("/proc/sys/kernel/perf_user_access", "1");
	move_to(0);
	OPEN(0, -1, -1, 0, HARDWARE(CPU_CYCLES), .config1 = 2);
	if (!TRY(fork())) {
		/* The parent is the last task with a counter on this CPU. */
		usleep(20000);
		asm volatile("mrs %0, pmccntr_el0" : "=r"(cycles));
		_exit(0);
	}
	wait(&status);
	return verdict("the signal that ended the child", WTERMSIG(status), SIGILL, SIGILL);
}

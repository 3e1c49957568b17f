// SPDX-License-Identifier: GPL-2.0-only
/* This makes the kernel warn in event_function(). */
#include "../repro.h"

int main(int argc, char **argv)
{
	int event, go[2];
	pid_t child;

	if (argc > 1) {
		burn(1000 * MS);
		return 0;
	}
	TRY(pipe(go));
	if (!(child = TRY(fork()))) {
		move_to(1);
		TRY(read(go[0], &event, 1));
		TRY(execl(argv[0], argv[0], "burn", NULL));
	}
	move_to(0);
	event = OPEN(child, -1, -1, 0, SOFTWARE(PAGE_FAULTS), .exclude_kernel = 1, .sample_period = 7,
		     .remove_on_exec = 1);
	TRY(write(go[1], "", 1));
	usleep(400000);
	ioctl(event, PERF_EVENT_IOC_PERIOD, &(uint64_t){ 9 });
	TRY(wait(NULL));
	puts("see the kernel's log");
	return 2;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Give it the folder of a new cgroup in a hierarchy that has the perf_event controller. */
#include "../repro.h"

int main(int argc, char **argv)
{
	uint64_t start, enabled;
	int event;

	if (argc != 2)
		errx(2, "give the folder of a new cgroup");
	TRY(chdir(argv[1]));
	put("cgroup.procs", "0");
	move_to(0);
	event = OPEN((int)TRY(open(".", O_RDONLY)), 0, -1, PERF_FLAG_PID_CGROUP, SOFTWARE(DUMMY),
		     .disabled = 1, .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED);
	start = now(CLOCK_MONOTONIC);
	TRY(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	/* Long enough for a task switch, also on a slow machine. */
	usleep(50000);
	enabled = read_word(event, 1);
	return verdict("time_enabled", enabled, 0, 1.02 * (now(CLOCK_MONOTONIC) - start));
}

// SPDX-License-Identifier: GPL-2.0-only
/* It leaves perf_event_max_sample_rate at 1000. */
#include "../repro.h"

int main(void)
{
	uint64_t count;
	int event;

	put("/proc/sys/kernel/perf_cpu_time_max_percent", "99");
	put("/proc/sys/kernel/perf_event_max_sample_rate", "1000");
	event = OPEN(0, -1, -1, 0, SOFTWARE(TASK_CLOCK), .sample_period = 50000,
		     .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED);
	burn(200 * MS);
	count = read_word(event, 0);
	return verdict("task-clock", count, 0, read_word(event, 1) * 1.1);
}

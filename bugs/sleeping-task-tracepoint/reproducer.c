// SPDX-License-Identifier: GPL-2.0-only
/* An event on a sleeping task counts its sched_waking, and should sample it too. */
#include "../repro.h"

int main(void)
{
	FILE *file = fopen("/sys/kernel/tracing/events/sched/sched_waking/id", "r");
	struct perf_event_mmap_page *ring;
	int id, event;
	pid_t child;

	if (!file || fscanf(file, "%d", &id) != 1)
		err(2, "the tracepoint's id");
	move_to(0);
	child = TRY(fork());
	if (!child)
		for (;;)
			raise(SIGSTOP);
	waitpid(child, NULL, WUNTRACED);
	event = OPEN(child, 0, -1, 0, .type = PERF_TYPE_TRACEPOINT, .config = id, .sample_period = 1);
	ring = map_ring(event);
	kill(child, SIGCONT);
	waitpid(child, NULL, WUNTRACED);
	ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
	kill(child, SIGKILL);
	return verdict("the number of samples", ring->data_head / 8, read_word(event, 0), -1);
}

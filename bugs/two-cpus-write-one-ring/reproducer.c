// SPDX-License-Identifier: GPL-2.0-only
/* A parent and its child take page faults on two CPUs at once. It was seen on an Intel CPU. */
#include "../repro.h"

#define FAULTS 200000

int main(void)
{
	int owner = OPEN(0, -1, -1, 0, SOFTWARE(DUMMY));
	int event = OPEN(0, -1, -1, 0, SOFTWARE(PAGE_FAULTS), .sample_period = 1, .inherit = 1,
			 .disabled = 1);
	size_t size = (1 + 1024) * getpagesize();
	struct perf_event_mmap_page *ring =
		(void *)TRY(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, owner, 0));
	volatile char *memory = (char *)TRY(mmap(NULL, 64 * getpagesize(), PROT_READ | PROT_WRITE,
						 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	uint64_t count;
	pid_t child;

	if (ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, owner))
		return verdict("samples of an event that was refused a ring", 0, 0, 0);
	TRY(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	child = TRY(fork());
	move_to(!child);
	for (int fault = 0; fault < FAULTS; fault++) {
		if (!(fault % 64))
			TRY(madvise((void *)memory, 64 * getpagesize(), MADV_DONTNEED));
		(void)memory[fault % 64 * getpagesize()];
	}
	if (!child)
		_exit(0);
	TRY(wait(NULL));
	TRY(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	count = read_word(event, 0);
	/* Each sample is a header and no more. */
	return verdict("the samples in the ring", ring->data_head / 8, count, count);
}

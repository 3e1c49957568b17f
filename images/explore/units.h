/* SPDX-License-Identifier: GPL-2.0-only */
/* Steps on a trace's AUX ring and filters, and on the module of a PMU. */

#define MODULE		"rapl"

/* Behind the data. With a text, it is mapped read-only, and so is overwritten. */
RING_STEP(map_trace, true)
{
	size_t size = step->amount * PAGE;
	long trace;

	if (ring->trace || !ring->is_consumed)
		return NOT_TRIED;
	ring->page->aux_offset = ring->size;
	ring->page->aux_size = size;
	trace = (long)mmap(NULL, size, step->text[0] ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED,
			   FD, ring->size);
	if (trace == -1)
		return -errno;
	ring->trace = (char *)trace;
	ring->trace_size = size;
	return 0;
}

/* The data may have been unmapped first. */
STEP(unmap_trace)
{
	struct ring *ring = &rings[step->event];
	long value = NOT_TRIED;

	if (__atomic_exchange_n(&ring->is_busy, true, __ATOMIC_SEQ_CST))
		return value;
	if (ring->trace)
		value = OUTCOME(munmap(ring->trace, ring->trace_size));
	ring->trace = NULL;
	__atomic_store_n(&ring->is_busy, false, __ATOMIC_SEQ_CST);
	return value;
}

/* Keeps aux_head, the tail, and the bytes between them. */
RING_STEP(drain_trace, true)
{
	uint64_t head = __atomic_load_n(&ring->page->aux_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->aux_tail, room = ring->trace_size, size = head - tail, first, *kept;

	if (!ring->trace || !ring->is_consumed)
		return NOT_TRIED;
	if (size > room)
		size = 0;
	kept = keep(result, NULL, 16 + size);
	if (!kept)
		return NOT_TRIED;
	kept[0] = head;
	kept[1] = tail;
	first = size < room - tail % room ? size : room - tail % room;
	memcpy(kept + 2, ring->trace + tail % room, first);
	memcpy((char *)(kept + 2) + first, ring->trace, size - first);
	__atomic_store_n(&ring->page->aux_tail, head, __ATOMIC_SEQ_CST);
	return 0;
}

/* In the text, each '@' is for the loop of hold(). Keeps where that begins and ends. */
STEP(filter_trace)
{
	uint64_t range[] = { (uintptr_t)hold, (uintptr_t)held_end };
	char filter[1024] = "", *end = filter;
	const char *from;

	for (from = step->text; *from; from++) {
		if (*from == '@')
			end += sprintf(end, "%#llx/%#x@%s", (unsigned long long)file_offset(hold),
				       (int)(range[1] - range[0]), own_path);
		else
			*end++ = *from;
	}
	keep(result, range, sizeof(range));
	return OUTCOME(ioctl(FD, PERF_EVENT_IOC_SET_FILTER, filter));
}

/* Only our own guests have that file. */
long load_the_module(void)
{
	long fd = OUTCOME(open("/" MODULE ".ko", O_RDONLY)), result;

	if (fd < 0)
		return NOT_TRIED;
	result = OUTCOME(syscall(SYS_finit_module, fd, "", 0));
	close(fd);
	return result;
}

STEP(load_module)
{
	return load_the_module();
}

/* With an amount, even while it has events. */
STEP(remove_module)
{
	if (access("/" MODULE ".ko", F_OK))
		return NOT_TRIED;
	return OUTCOME(syscall(SYS_delete_module, MODULE, O_NONBLOCK | (step->amount ? O_TRUNC : 0)));
}

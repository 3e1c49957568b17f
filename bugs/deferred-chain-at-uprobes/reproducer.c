// SPDX-License-Identifier: GPL-2.0-only
/* For x86-64. A deferred callchain should have the caller of a probed function. */
#include "../repro.h"

/* Older headers lack these: defer_callchain with defer_output, and the record's type. */
#define DEFER			(3ULL << 38)
#define CALLCHAIN_DEFERRED	22

extern const char inner[], inner_body[], in_outer[];
void outer(void);

asm("outer: push %rbp; mov %rsp, %rbp; call inner; in_outer: pop %rbp; ret\n"
    "inner: push %rbp; mov %rsp, %rbp; inner_body: nop; pop %rbp; ret");

static int lacks_the_caller(const char *probed)
{
	struct perf_event_attr attr = { .size = sizeof(attr), UPROBE(probed),
					.sample_type = PERF_SAMPLE_CALLCHAIN };
	struct perf_event_mmap_page *ring;
	int event;

	/* The flags follow read_format. */
	((__u64 *)&attr)[5] |= DEFER;
	event = TRY(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0));
	ring = map_ring(event);
	outer();
	TRY(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	/* The words are the header, a cookie, the number of frames and the frames. */
	for (uint64_t *at = records(ring); at < records(ring) + ring->data_head / 8; at += *at >> 51)
		if ((uint32_t)*at == CALLCHAIN_DEFERRED)
			return at[2] < 2 || at[4] != (uintptr_t)in_outer;
	errx(2, "there is no deferred callchain");
}

int main(void)
{
	int wrong;

	if (lacks_the_caller(inner_body))
		errx(2, "the chain is wrong even in the function's body");
	wrong = lacks_the_caller(inner);
	OPEN(0, -1, -1, 0, UPROBE(inner), .config = 1 /* a uretprobe */);
	wrong += lacks_the_caller(inner_body);
	return verdict("the chains without the caller, of one at the entry and one under a uretprobe",
		       wrong, 0, 0);
}

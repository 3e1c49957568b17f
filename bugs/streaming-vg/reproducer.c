// SPDX-License-Identifier: GPL-2.0-only
/* For an arm64 CPU with SME, such as armv9-brbe. A sample's VG should be what CNTD gives. */
#include <sys/prctl.h>

#include "../repro.h"

#define SME_SET_VL	63
#define VG		(1ULL << 46)

int main(void)
{
	struct perf_event_mmap_page *ring;
	uint64_t granules, laps = 10000000;
	int event;

	TRY(prctl(PR_SVE_SET_VL, 16));
	TRY(prctl(SME_SET_VL, 32));
	event = OPEN(0, -1, -1, 0, HARDWARE(CPU_CYCLES), .sample_period = 2000000,
		     .sample_type = PERF_SAMPLE_REGS_USER, .sample_regs_user = VG);
	ring = map_ring(event);
	asm volatile(".arch_extension sme; smstart sm; cntd %0; 1: subs %1, %1, 1; b.ne 1b; smstop sm"
		     : "=&r"(granules), "+r"(laps)
		     :: "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "cc", "memory");
	if (!ring->data_head)
		errx(2, "no sample was taken");
	/* After the header and the ABI word. */
	return verdict("the first sample's VG", records(ring)[2], granules, granules);
}

// SPDX-License-Identifier: GPL-2.0-only
/* Many threads of a GPU at once. test_on_a_gpu.py has the same list of scenarios. */
#include <limits.h>

#include "cases.h"

enum scenario { ONE_SITE, THOUSAND_SITES, FATAL, NO_FAILURE };

/* A report's second operand says which site it came from. */
#define SITE(n)		case n: KEEP(HIDE(int, INT_MAX) + (n + 1)); break;
#define SITES_5(n)	SITE(n) SITE(n + 1) SITE(n + 2) SITE(n + 3) SITE(n + 4)
#define SITES_25(n)	SITES_5(n) SITES_5(n + 5) SITES_5(n + 10) SITES_5(n + 15) SITES_5(n + 20)
#define SITES_100(n)	SITES_25(n) SITES_25(n + 25) SITES_25(n + 50) SITES_25(n + 75)
#define SITES_200(n)	SITES_100(n) SITES_100(n + 100)

static const int weights[8] = { 3, -1, 4, -1, 5, -9, 2, 6 };

/* Each turn has checks of a sum, a product, a shift and an index. */
static void work(int seed)
{
	int turns = HIDE(int, 100000), value = seed;

	for (int turn = 0; turn < turns; turn++)
		value = ((value * weights[value & 7] + turn) & 0xffff) << (turn & 3);
	KEEP(value);
}

void gpu_main(unsigned long thread, unsigned long scenario)
{
	if (scenario == NO_FAILURE) {
		work(thread & 0xffff);
		return;
	}
	if (HIDE(int, scenario == FATAL))
		__builtin_unreachable();
	/* The threads of a warp go to different sites. */
	switch (scenario == ONE_SITE ? 0 : thread % 1000) {
	SITES_200(0) SITES_200(200) SITES_200(400) SITES_200(600) SITES_200(800)
	}
}

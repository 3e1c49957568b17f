// SPDX-License-Identifier: GPL-2.0-only
/* What 1000 more laps add to each of PAPI's presets for branches, loads and stores. */
#include <err.h>
#include <papi.h>
#include <stdio.h>

/* A lap has a call, a return, a load, a store, and two conditional branches. One is taken. */
static void run(long laps)
{
	asm volatile("sub $136, %%rsp\n"
		     "1: call 3f; mov (%%rsp), %%rax; mov %%rax, (%%rsp)\n"
		     "dec %0; js 2f; jnz 1b\n"
		     "2: add $136, %%rsp; jmp 4f\n"
		     "3: ret\n"
		     "4:" : "+r"(laps) :: "rax", "cc", "memory");
}

static long long count(int set, long laps)
{
	long long value;

	if (PAPI_start(set))
		errx(1, "PAPI_start");
	run(laps);
	PAPI_stop(set, &value);
	return value;
}

int main(void)
{
	static const char *const names[] = {
		"PAPI_BR_INS", "PAPI_BR_CN", "PAPI_BR_TKN", "PAPI_BR_NTK", "PAPI_BR_UCN",
		"PAPI_LD_INS", "PAPI_SR_INS", "PAPI_LST_INS", NULL,
	};

	if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
		errx(1, "PAPI_library_init");
	for (const char *const *name = names; *name; name++) {
		int set = PAPI_NULL;

		PAPI_create_eventset(&set);
		if (PAPI_add_named_event(set, *name))
			continue;
		/* The first call also finds the library's functions. */
		count(set, 1);
		printf("%s: %lld\n", *name, count(set, 2000) - count(set, 1000));
		PAPI_cleanup_eventset(set);
	}
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Runs one case of the file KINDS, on a GPU or on the host. CASES lists them as RUN(name). */
#define CASES_ARE_LISTED
#include KINDS

/* A GPU has nothing at FIXED, where bad_bool puts its byte. */
CASE(bad_bool_on_the_stack) { char byte = 200; KEEP(*HIDE(_Bool *, (_Bool *)&byte)); }
/* clang does not see the size of too_small's object. */
CASE(too_small_on_the_stack) { _Alignas(int) char two[2] = { 0 }; KEEP(*(int *)two); }

void gpu_main(unsigned long thread, unsigned long which)
{
#define RUN(name) if (which == __COUNTER__) name();
	CASES
}

#ifndef __NVPTX__
#include <stdlib.h>

int main(int argc, char **argv)
{
	gpu_main(0, atoi(argv[1]));
	return 0;
}
#endif

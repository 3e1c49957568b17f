// SPDX-License-Identifier: GPL-2.0-only
/* Build it for 32 bits, and run it on a 64-bit kernel. */
#include "../repro.h"

#include <errno.h>

int main(void)
{
	int event = OPEN(0, -1, -1, 0, SOFTWARE(DUMMY));
	int error = ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, -1) ? errno : 0;

	return verdict("the error of SET_OUTPUT with -1", error, 0, 0);
}

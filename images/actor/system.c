// SPDX-License-Identifier: GPL-2.0-only
/* System calls by name, and verbs for those that differ between ABIs. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "actor.h"

#define CALL(name) { #name, SYS_##name }

static const struct {
	const char *name;
	long number;
} system_calls[] = {
	CALL(bpf), CALL(brk), CALL(close), CALL(delete_module), CALL(fchmodat), CALL(fcntl),
	CALL(getpid), CALL(getsid), CALL(gettid), CALL(ioctl), CALL(madvise), CALL(memfd_create),
	CALL(mkdirat), CALL(mount), CALL(mprotect), CALL(mremap), CALL(munmap), CALL(openat),
	CALL(perf_event_open), CALL(prctl), CALL(prlimit64), CALL(ptrace), CALL(read),
	CALL(sched_setaffinity), CALL(setns), CALL(statx), CALL(umount2), CALL(unlinkat),
	CALL(unshare), CALL(wait4), {}
};

long system_call_number(const char *name)
{
	int i;

	for (i = 0; system_calls[i].name; i++)
		if (!strcmp(system_calls[i].name, name))
			return system_calls[i].number;
	errx(2, "there is no verb '%s'", name);
}

VERB(mmap)
{
	return or_error((long)mmap(POINTER(args[0]), args[1], args[2], args[3], args[4], args[5]));
}

VERB(page_size)
{
	return getpagesize();
}

VERB(peek)
{
	memcpy(mine->data, POINTER(args[0]), args[1]);
	__sync_synchronize();
	return 0;
}

/* In one store, since the kernel may be reading it. */
VERB(poke)
{
	__atomic_store_n((uint64_t *)POINTER(args[0]), args[1], __ATOMIC_SEQ_CST);
	return 0;
}

/* A descriptor, milliseconds, and the events to wait for if not POLLIN. */
VERB(poll)
{
	struct pollfd file = { .fd = args[0], .events = args[2] ?: POLLIN };

	return poll(&file, 1, args[1]) < 0 ? -errno : file.revents;
}

VERB(now)
{
	struct timespec now;

	return clock_gettime(args[0], &now) ? -errno : now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

VERB(sleeps)
{
	return sleeps();
}

/* So many naps of so many microseconds. On a busy host, one can be over before it has begun. */
VERB(nap)
{
	long enough = sleeps() + args[0];

	while (sleeps() < enough)
		usleep(args[1]);
	return 0;
}

long task_switches(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_THREAD, &usage) ? -errno : usage.ru_nvcsw + usage.ru_nivcsw;
}

VERB(switches)
{
	return task_switches();
}

/* The data is a path, and is replaced by the file's content. */
VERB(get)
{
	int fd = open(mine->data, O_RDONLY);
	int64_t result = or_error(fd < 0 ? fd : read(fd, mine->data, args[0]));

	close(fd);
	return result;
}

/* A path, and the text to write there. */
VERB(put)
{
	const char *text = POINTER(args[1]);
	int fd = open(POINTER(args[0]), O_WRONLY);
	int64_t result = or_error(fd < 0 ? fd : write(fd, text, strlen(text)));

	close(fd);
	return result;
}

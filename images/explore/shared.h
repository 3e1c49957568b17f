/* SPDX-License-Identifier: GPL-2.0-only */
/* What all tasks of a scenario share. harness/explore/wire.py is the other half. */
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST_EVENTS	16
#define MOST_TASKS	72
#define MOST_STEPS	512
#define MOST_SIGNALS	64
#define MOST_CPUS	8
#define SHARED_SIZE	(8 << 20)
#define PAGE		getpagesize()
#define NONE		(-1)
#define OUT_OF_LINE	__attribute__((noipa))
#define COUNT(array)	(sizeof(array) / sizeof(*(array)))
/* A step's result, if what it needs is not there. No errno is so large. */
#define NOT_TRIED	(-4096)

/* Descriptors have fixed numbers, so that they mean the same after fork and exec. */
#define SHARED_FD	40
#define VALUES_FD	41
#define CGROUP_FD(n)	(50 + (n))
#define PROCS_FD(n)	(60 + (n))
#define LINK_FD(n)	(70 + (n))
#define EVENT_FD(n)	((n) == NONE ? NONE : 100 + (n))
/* At one address in the programs of both ABIs. */
#define WATCHED		((volatile uint32_t *)0x30000000)

/* A perf_event_attr, whatever the compiler's headers know of it. */
struct attr {
	uint32_t type, size;
	uint64_t config, sample_period, sample_type, read_format, flags;
	uint32_t wakeup_events, bp_type;
	uint64_t config1, config2, branch_sample_type, sample_regs_user;
	uint32_t sample_stack_user;
	int32_t clockid;
	uint64_t sample_regs_intr;
	uint32_t aux_watermark;
	uint16_t sample_max_stack, reserved;
	uint32_t aux_sample_size, aux_action;
	uint64_t sig_data;
};

/* What only the guest knows of an event, and fills in. */
enum aim {
	AS_IT_IS, TRACEPOINT, KPROBE, UPROBE, UPROBE_AT_NOP, UPROBE_AT_STEP, BAD_UPROBE, INSTRUCTION,
	PMU, KIND_OF_CORE,
};

struct plan {
	struct attr attr;
	char name[48];		/* of the tracepoint, PMU, kernel function or uprobe's file */
	int32_t aim, task, cgroup, cpu, leader, flags;
};

#define ITSELF		(-2)	/* as a plan's task; NONE is any task */

struct step {
	char action[24], text[64];
	int32_t by, event, other, is_early;	/* the next step does not wait for an early one */
	int32_t is_probed;			/* it is taken within probed() */
	int32_t repeats;			/* it is first taken, and taken back, so often */
	int32_t meanwhile, preempts;		/* so many of the next run while it is stopped */
	int64_t amount;
};

struct result {
	int64_t value;		/* or a negative error */
	uint32_t offset, size;	/* of what it has kept */
};

struct task {
	int32_t tid, process;	/* the number of the task that began its process */
	int32_t is_alive, bell;
	int32_t pid, status;	/* of a process that is not yet reaped; how it died unasked */
};

struct signal {
	int32_t task, number, code, fd_or_type;
	uint64_t data, address;
};

/* A race that is under way. */
struct forcing {
	int32_t held_step, step;	/* one more than their numbers; the plugin writes the first */
	int32_t last_step, cpu, has_a_rival, is_usurped;
	int32_t bells[MOST_CPUS];
};

/* Nothing is judged while events run: the steps only keep what the kernel gave. */
struct shared {
	uint32_t used, step_count, event_count, bits, wants_shadow_stack, padding;
	struct plan plans[MOST_EVENTS];
	struct step steps[MOST_STEPS];
	/* The scenario ends here, and its journal begins. */
	int32_t turn, bell, dying, signal_count;
	struct result report;	/* a value of enum ending, and text */
	struct task tasks[MOST_TASKS];
	struct signal signals[MOST_SIGNALS];
	struct result results[MOST_STEPS];
	struct forcing forcing;
} *shared;

enum ending { UNFINISHED, FINISHED, STUCK, BROKEN };

#define SUPERVISOR_MARK	0x10000
#define SIGNAL_MARK	0x20000

__thread int me;

#define OUTCOME(call)	({ long value = (call); value == -1 ? -errno : value; })

/* The journal's size is as good as a ring's, so a step that finds no room keeps nothing. */
void *keep(struct result *result, const void *bytes, size_t size)
{
	uint32_t room = (size + 7) / 8 * 8, offset = shared->used;

	do {
		if (room > SHARED_SIZE - offset)
			return NULL;
	} while (!__atomic_compare_exchange_n(&shared->used, &offset, offset + room, false,
					      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
	result->offset = offset;
	result->size = size;
	return bytes ? memcpy((char *)shared + offset, bytes, size) : (char *)shared + offset;
}

long read_file(const char *path, char *text, size_t room)
{
	int fd = open(path, O_RDONLY);
	long size = fd < 0 ? -1 : read(fd, text, room - 1);

	text[size < 0 ? 0 : size] = 0;
	close(fd);
	return size;
}

long write_file(const char *path, const char *text)
{
	long fd = OUTCOME(open(path, O_WRONLY)), result;

	if (fd < 0)
		return fd == -ENOENT ? NOT_TRIED : fd;
	result = OUTCOME(write(fd, text, strlen(text)));
	close(fd);
	return result < 0 ? result : 0;
}

/* Gives a new descriptor, or passes on an error. */
long renumber(long fd, int number, int flags)
{
	if (fd < 0)
		return fd;
	dup3(fd, number, flags);
	close(fd);
	return number;
}

void ring_bell(int32_t *bell)
{
	__atomic_add_fetch(bell, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

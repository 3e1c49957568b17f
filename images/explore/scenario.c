// SPDX-License-Identifier: GPL-2.0-only
/* A rewinding guest's init, which carries out one scenario after each rewind. */
#include "hypercall.h"
#include "shared.h"
#include "work.h"
#include "events.h"
#include "programs.h"
#include "misuses.h"
#include "units.h"
#include "tasks.h"
#include "forcing.h"
#include "steps.h"

#ifdef __LP64__
#include "supervisor.h"
#include "audit.h"

#define BY(task, name, ...)	{ name, .by = task, .event = NONE, __VA_ARGS__ }

/* lockdep and KASAN take longest over what they see for the first time. No event is opened. */
static const struct step rehearsal[] = {
	BY(0, "fork", .other = 1), BY(0, "thread", .other = 2), BY(1, "move_to", .amount = 1),
	BY(1, "enter_cgroup", .other = 1), BY(1, "nap", .amount = 2), BY(2, "raise_signals", .amount = 2),
	BY(1, "fork", .other = 3), BY(3, "exec", .amount = 64), BY(3, "touch_new_pages", .amount = 4),
	BY(2, "move_to", .amount = 1), BY(2, "call_the_kernel", .amount = 2), BY(2, "exit", .other = NONE),
	BY(0, "take_turns", .amount = 2), BY(0, "rename_task"), BY(0, "kill", .other = 3),
	BY(1, "sleep_for", .amount = 20000), BY(1, "exit", .other = NONE),
};

static void rehearse(void)
{
	memcpy(shared->steps, rehearsal, sizeof(rehearsal));
	shared->step_count = COUNT(rehearsal);
	shared->bits = 64;
	supervise();
	memset(shared, 0, sizeof(*shared));
}

/* For its first BPF program the kernel fills megabytes of text, and keeps them while it has one. */
static void keep_a_program(void)
{
	static const struct bpf_insn code[] = { KEEP_IT };

	BPF(PROG_LOAD, attr.prog_type = BPF_PROG_TYPE_TRACEPOINT, attr.insn_cnt = COUNT(code),
	    attr.insns = (uintptr_t)code, attr.license = (uintptr_t)"GPL");
}

/* Whatever is done before the checkpoint costs a scenario nothing. */
static void warm_up(void)
{
	FILE *names = fopen("/tracepoints", "r");
	char name[64];

	while (fscanf(names, "%63s", name) == 1)
		TRACEPOINT_ID(name);
	fclose(names);
	PMU_TYPE("kprobe");
	PMU_TYPE("uprobe");
	if (mlock(shared, SHARED_SIZE))
		err(2, "mlock");
	memset(shared, 0, SHARED_SIZE);
	start_usurpers();
	keep_a_program();
	rehearse();
	rehearse();
	take_stock();
}

static void be_init(void)
{
	mount("proc", "/proc", "proc", 0, NULL);
	mount("sysfs", "/sys", "sysfs", 0, NULL);
	load_the_module();
	set_up_machine();
	warm_up();
	await_scenario(shared, SHARED_SIZE);
	supervise();
	end_scenario();
	/* Only if the host lets the run go on. */
	audit();
	end_scenario();
}
#else
#define be_init()
#endif

int main(int argc, char **argv)
{
	programs[0] = "/scenario32";
	programs[1] = "/scenario64";
	if (argc == 4 && !strcmp(argv[1], "resume"))
		resume(atoi(argv[2]), atoi(argv[3]));
	be_init();
	return 2;
}

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the files of the CPU's log share. Each uses only those that stand
 * before it here. The architectures' files come next, and cpu-log.c is on top.
 */
#ifndef PLUGIN_H
#define PLUGIN_H

#include <glib.h>
#include <qemu-plugin.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_CPUS	64
#define MAX_REGISTERS	33
#define MAX_BRANCHES	64
#define MAX_NESTING	8
#define SMALLEST_PAGE	4096
/* For the longest instruction, and zeroes that a decoder may look at behind it. */
#define INSTRUCTION_ROOM 24

/* The first four and RECORD_REWRITE are the kinds of a state. The others are written to the log. */
enum record_kind {
	RECORD_NONE,
	RECORD_INTERRUPT,
	RECORD_EXCEPTION,
	RECORD_SYSCALL,
	RECORD_PEBS,
	RECORD_SAMPLE,		/* the kernel wrote a sample, or the CPU a PEBS record: a moment */
	RECORD_REWRITE,		/* the task's saved user registers are not those of its entry */
	RECORD_NAMES,		/* the first record; each word is the name of a state's register */
	RECORD_OVERFLOW,	/* an event is due a sample */
	RECORD_FORK,		/* the word is the new task */
	RECORD_TID,		/* the word is what fork() or clone() returned for this task */
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_OPEN,		/* the task called perf_event_open() */
	RECORD_UNSTABLE,	/* the kernel's clock no longer follows the CPU's */
	RECORD_FILE,		/* the word is what a new file stands for, such as an event */
	RECORD_POINT,		/* of the timeline; the flags are its kind */
	RECORD_BRANCHES,	/* the task's next ones in user mode: source, target and type of each */
};

/* What made an event overflow. Samples of one source never interrupt each other. */
enum source { SOURCE_NONE, SOURCE_COUNTER, SOURCE_TIMER, SOURCE_FAULT, SOURCE_PRECISE, SOURCES };

/* Of a state. */
#define FLAG_USER		1	/* the CPU was in user mode */
#define FLAG_32_BIT		2
#define FLAG_MASKED		4	/* interrupts were off */
/* Of a moment. */
#define FLAG_CHAIN_KEPT		1	/* a call stack is kept for this task */
#define FLAG_CHAIN_ENDS		2	/* the last frame's link is null */
#define FLAG_SWITCHING		4	/* the CPU is between two tasks */
#define FLAG_FAULTED		8	/* the kernel took a fault while it made the sample */
#define FLAG_REPEATED		16	/* this overflow already has a sample */
#define FLAG_KERNEL_THREAD	32
#define FLAG_EXITING		64
#define FLAG_STACK_SHARED	128	/* something else may have written to the stack meanwhile */
/* Of a fork. */
#define FLAG_THREAD		1

/* The CPU's state just before an event, in the order of the architecture's register_names. */
struct state {
	enum record_kind kind;
	unsigned int flags;
	uint64_t regs[MAX_REGISTERS];
	uint64_t address;		/* that faulted; or of the instruction that PEBS or IBS took */
};

/* The values are those of perf's branch types. */
enum branch_type {
	BRANCH_NONE,
	BRANCH_CONDITIONAL,
	BRANCH_JUMP,
	BRANCH_INDIRECT_JUMP,
	BRANCH_CALL,
	BRANCH_INDIRECT_CALL,
	BRANCH_RETURN,
	BRANCH_UNKNOWN = 15,		/* the CPU may record it, and the log cannot say how */
};

/* As in images/explore/hypercall.h. */
enum hypercall {
	HYPERCALL_NONE,
	HYPERCALL_AWAIT,
	HYPERCALL_MARK,
	HYPERCALL_END,
	HYPERCALL_NAME,
	HYPERCALL_LET_GO,
	HYPERCALLS
};

struct architecture {
	const char *name;
	const char (*register_names)[8];	/* as in targets/registers/ */
	int register_count;
	int fp, sp, sp_32_bit, pc;	/* indices into state.regs */
	const char *fp_name, *sp_name;	/* and QEMU's names */
	const char *arguments[6];	/* where a kernel function finds its first six */
	const char *result;		/* of a system call */
	bool chains_32_bit, branches_32_bit;
	/* The kernel can hold a counter's interrupt back, for any length of its own code. */
	bool counters_wait;
	void (*read_state)(unsigned int cpu, enum qemu_plugin_discon_type type, uint64_t from_pc,
			   struct state *state);
	bool (*is_call)(const uint8_t *bytes, size_t size);
	bool (*is_exception_return)(const uint8_t *bytes, size_t size);
	/* At such an instruction. False if it leads to user mode. */
	bool (*read_return_sp)(unsigned int cpu, uint64_t *sp);
	/* At a kernel function's first instruction. */
	uint64_t (*read_return_address)(unsigned int cpu);
	bool (*masks_interrupts)(unsigned int cpu);
	/* At a kernel function's first instruction. Undoes the call, and gives where it returns to. */
	uint64_t (*return_at_once)(unsigned int cpu);
	/* QEMU's name for the general register that has this number in an instruction. */
	const char *(*general_register)(unsigned int number);
	/* With no overflow behind it. False if this kernel takes no NMIs. */
	bool (*send_nmi)(unsigned int cpu);
	/* The number in a user instruction that has the form of a hypercall, or else 0. */
	unsigned int (*hypercall)(const uint8_t *bytes, size_t size);

	/* These may be null. */
	bool (*is_system_call_return)(const uint8_t *bytes, size_t size);
	/* It may start many times, and retires once. */
	bool (*repeats)(const uint8_t *bytes, size_t size);
	enum branch_type (*branch_type)(const uint8_t *bytes, size_t size);
	/* For those that matter only on this architecture. */
	void (*watch_kernel_instruction)(struct qemu_plugin_insn *insn, const uint8_t *bytes);
};

/* The linker gathers these, so an architecture's file is all that it takes to add one. */
#define ARCHITECTURE(description) \
	static const struct architecture *const registered \
		__attribute__((used, section("architectures"))) = &description

/* rewind.c. A variable that changes as the guest runs must go back when the guest does. */
#define REWOUND	__attribute__((section("rewound")))

extern bool is_driven;			/* the guest is repeatable, and driver.c runs it */

struct qemu_plugin_scoreboard *new_rewound_scoreboard(size_t size);
void save_variables(void);
void restore_variables(void);
/* Nanoseconds, at the rate of the emulated CPU's own counter. */
uint64_t now(void);

/* log.c */
extern struct wanted {			/* by the recording that is under way */
	unsigned int stack_bytes;
	unsigned int branch_types;	/* a bit for each */
	unsigned int branch_depth;
	unsigned int call_stack;	/* a return takes back the last call */
} wanted;

/* As a branch_depth: each branch goes to the log. */
#define EVERY_BRANCH	0xffff

struct record_head {
	uint16_t kind, flags, cpu, source;
	uint64_t task;
};

extern GByteArray *run_log;		/* in a driven guest, in place of a file */

bool open_log(const char *path);
void write_record(struct record_head head, const void *body, uint64_t size);
void read_wanted(const char *path);

/* machine.c. A register that this CPU lacks reads as 0. */
extern const struct architecture *arch;

/* The first record of a log. */
void write_names(void);
void machine_add_cpu(unsigned int cpu);
uint64_t read_register(unsigned int cpu, const char *name);
void write_register(unsigned int cpu, const char *name, uint64_t value);
void write_to_a_device(unsigned int cpu, uint64_t physical_address, uint32_t value);
bool read_word(unsigned int cpu, uint64_t address, size_t size, uint64_t *value);
/*
 * QEMU runs one translation wherever its page is mapped, so an address that was seen at
 * translation holds only as an offset from the start of that page. This gives the start.
 */
uint64_t running_page(unsigned int cpu);
/* Appends to @bytes, as far as the memory is mapped. */
void read_mapped(unsigned int cpu, uint64_t address, size_t size, GByteArray *bytes);

static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

/* calls.c */
struct call {
	uint64_t return_address, sp, fp;
};

extern bool keep_calls;

void push_call(GArray *calls, struct call call);
/* Appends to @returns; true if the chain is known to end there. */
bool walk_frames(unsigned int cpu, const GArray *calls, uint64_t fp, size_t word, GArray *returns);

/* counts.c */
struct counts {
	uint64_t user;			/* without those that repeat */
	uint64_t repeats;		/* how often those began */
	uint64_t kernel;		/* at most */
};

void start_counting(void);
void count_block(struct qemu_plugin_tb *tb);
void count_kernel_instructions(unsigned int cpu, uint64_t more);
struct counts read_counts(unsigned int cpu);
/* In user code. Only a driven guest counts them. */
uint64_t read_branch_count(unsigned int cpu);

/* branches.c */
void start_tracing_branches(void);
void trace_block(struct qemu_plugin_tb *tb);
void branches_enter_user_mode(unsigned int cpu);
/* From user mode, where the CPU has this state. */
void branches_enter_kernel(unsigned int cpu, uint64_t task, const struct state *state);
void on_branches_emptied(unsigned int cpu, void *unused);
/* Appends the source, target and type of each, newest first. The CPU is about to run @pc. */
void read_branches(unsigned int cpu, uint64_t pc, GByteArray *bytes);

/* tasks.c. A level is an entry to the kernel that has not returned yet. */
struct level {
	struct state state;
	uint64_t time;
	enum source next_source;	/* of an overflow, if one comes */
	enum source source;		/* of the last one */
	uint64_t event;			/* the kernel's, that overflowed */
	unsigned int flags;		/* for its moment */
	uint64_t stretch;
	struct counts counts;
	uint64_t kernel_at_entry;	/* instructions, when its cause can first have come */
	uint64_t sample_time;		/* 0 unless a sample is being written */
	uint64_t handle;		/* the kernel's, for writing it */
	struct surveyed {		/* the last instruction that a survey took note of */
		uint64_t run, address, sp;
		uint32_t sight;
		bool is_a_call;
	} surveyed;
};

struct task {
	uint64_t address;		/* the kernel's, which it uses again for a later task */
	uint64_t number;		/* ours, which no other task has */
	struct state entry;		/* when it last left user mode */
	struct level levels[MAX_NESTING];
	unsigned int depth;
	GArray *calls;
	GByteArray *stack;		/* as it was when the kernel began a sample */
	unsigned int flags;		/* for its moments */
	uint64_t clone_flags;
	uint64_t unnamed_child;
	bool was_forked;		/* since the boot, only the idle tasks were not */
	bool cloning;
	bool sees_other_tids;
	/* In a driven guest: what it has called itself, or 0; and the step of its last mark. */
	uint32_t name, step;
	bool is_in_step;
};

extern struct task *current[MAX_CPUS];
extern bool switching[MAX_CPUS];

void tasks_add_cpu(unsigned int cpu);
void save_tasks(void);
void restore_tasks(void);
void task_enters_user_mode(unsigned int cpu);
/* At a kernel function whose second argument is the next task. */
void switch_task(unsigned int cpu);
void on_arrive(unsigned int cpu, void *unused);
void on_clone(unsigned int cpu, void *unused);
void on_fork(unsigned int cpu, void *unused);
void on_unshare(unsigned int cpu, void *unused);
void on_setns(unsigned int cpu, void *unused);
void on_exec(unsigned int cpu, void *unused);
void on_rewrite(unsigned int cpu, void *unused);
void on_detour(unsigned int cpu, void *unused);
void on_task_exit(unsigned int cpu, void *unused);
void on_name(unsigned int cpu, void *unused);

/* survey.c. Step N lies between the marks 2N and 2N + 1. */
#define MAX_STEPS	512
/* A counter that only counts is further from its overflow. */
#define LONGEST_PERIOD	(1 << 29)

extern struct survey {
	uint32_t first_step, last_step;
	uint32_t most_visits;		/* of one instruction, by one task in one step */
	uint32_t wants_accesses;
} survey;

struct sight {
	uint64_t address;		/* of an instruction that was visited, or of memory */
	uint64_t caller;		/* of a call */
	uint32_t visit;			/* from 1; for an access, the index of its visit's sight */
	uint16_t step;
	uint8_t task, kind;
	uint8_t is_nested;		/* it is not in a system call's own context */
	uint8_t is_masked, can_overflow;
	uint8_t is_between_steps;	/* so no force can be aimed at it */
	uint32_t argument;		/* the low half of a call's first */
};

/*
 * The starts and ends of the code to survey, in order. Without any, there is no survey. A piece of
 * one byte is a function's entry, and each call of it is seen.
 */
extern GArray *survey_scope;
extern GArray *sights;
extern bool is_surveying;

void start_survey(void);
void survey_sees_mark(unsigned int cpu, uint32_t word);
void survey_instruction(unsigned int cpu, uint64_t address);
void survey_accesses(struct qemu_plugin_insn *insn);

/* forces.c */
#define MAX_FORCES	4

enum force_kind {
	FORCE_HOLD,
	FORCE_PREEMPT,
	FORCE_INTERRUPT,
	FORCE_OVERFLOW,
	FORCE_NO_MEMORY,
	FORCE_BAD_ADDRESS,
	FORCE_BAD_REGISTER,
	FORCE_NMI,
};

extern struct force {
	uint64_t address;
	uint32_t kind, step, task, visit;
	uint32_t until;			/* the step whose end ends a hold */
	uint32_t argument;		/* a skid, a register, or which of a function's to look at */
	/* What has come of it. */
	uint32_t fate, cpu;
	uint64_t time;
} forces[MAX_FORCES];
extern unsigned int force_count;
/* A precise record that is forced comes before its instructions are counted, so it stands apart. */
extern uint64_t forced_breaks;

/* @tell lets the guest know that a step's CPU waits. */
void start_forces(void (*tell)(uint32_t step));
void watch_closely(struct qemu_plugin_tb *tb);
void forces_see_mark(unsigned int cpu, uint32_t word);
void forces_see_exception(unsigned int cpu, uint64_t address);
void forces_see_entry(unsigned int cpu);
void forces_see_switch(unsigned int cpu);
void on_let_go(unsigned int cpu, void *unused);

/* timeline.c. Only a driven guest has one. */
void timeline_enters_kernel(unsigned int cpu, const struct state *state);
void timeline_enters_user_mode(unsigned int cpu);
void timeline_switches(unsigned int cpu);
/* @ahead is how many instructions of the block come after the mark. */
void on_mark(unsigned int cpu, void *ahead);
void on_page_fault(unsigned int cpu, void *unused);
void on_exec_point(unsigned int cpu, void *unused);
void on_exit_point(unsigned int cpu, void *unused);

/* moments.c */
extern uint64_t timer_start, timer_end;
extern bool has_ibs;			/* so the CPU announces no PEBS record, but what IBS tags */

void on_discontinuity(unsigned int cpu, enum qemu_plugin_discon_type type, uint64_t from_pc,
		      uint64_t to_pc, void *unused);
void on_exception_return(unsigned int cpu, void *unused);
void on_user_return(unsigned int cpu, void *unused);
void on_counter(unsigned int cpu, void *unused);
void on_software(unsigned int cpu, void *unused);
void on_precise(unsigned int cpu, void *unused);
void on_overflow(unsigned int cpu, void *unused);
void on_sample(unsigned int cpu, void *unused);
void on_output_end(unsigned int cpu, void *unused);
void on_pause(unsigned int cpu, void *unused);
void on_leave(unsigned int cpu, void *unused);
void on_switch(unsigned int cpu, void *unused);

/* driver.c */
bool start_driver(int descriptor);
void watch_hypercalls(struct qemu_plugin_tb *tb);
void on_print(unsigned int cpu, void *unused);
void on_halt(unsigned int cpu, void *unused);

#endif

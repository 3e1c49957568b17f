// SPDX-License-Identifier: GPL-2.0-only
/* From an entry to the kernel, through an overflow, to the record of what its sample must hold. */
#include <string.h>

#include "plugin.h"

/* Followed by the registers of both states, the return addresses, the branches and the stack. */
struct moment {
	uint64_t earliest, latest;	/* the sample's time, by now() */
	uint64_t finished;		/* when the sample was complete */
	uint64_t stretch;		/* the same for as long as an event counts without a break */
	uint64_t entries;		/* to the kernel, on this CPU so far */
	struct counts counts;
	uint64_t kernel_when_finished;
	uint64_t address;
	uint64_t event;			/* whose ring it went to, as in RECORD_FILE; 0 for PEBS */
	uint16_t state_kind, state_flags, entry_kind, entry_flags;
	uint16_t returns, branches;
	uint32_t stack_bytes;
};

uint64_t timer_start, timer_end;
bool has_ibs;

static struct {
	uint64_t last_time, entries, pauses;
	uint64_t unanswered[SOURCES];	/* overflows with no sample */
	/* Kernel instructions at the last return, and at the first of some entries in a row. */
	uint64_t at_return, at_entry;
	uint64_t user_at_entry;
	uint64_t tagged;		/* the last instruction that IBS took */
} cpus[MAX_CPUS] REWOUND;

static struct level *innermost(unsigned int cpu)
{
	struct task *task = current[cpu];

	return task->depth ? &task->levels[task->depth - 1] : NULL;
}

static bool has_entry(const struct task *task)
{
	return task->entry.kind != RECORD_NONE && task->entry.kind != RECORD_REWRITE;
}

static void read_user_stack(unsigned int cpu, GByteArray *bytes)
{
	const struct task *task = current[cpu];
	bool narrow = task->entry.flags & FLAG_32_BIT;

	if (has_entry(task))
		read_mapped(cpu, task->entry.regs[narrow ? arch->sp_32_bit : arch->sp],
			    wanted.stack_bytes, bytes);
}

static unsigned int add_returns(unsigned int cpu, struct moment *moment, GByteArray *body)
{
	g_autoptr(GArray) returns = g_array_new(false, false, sizeof(uint64_t));
	const struct task *task = current[cpu];
	bool narrow = task->entry.flags & FLAG_32_BIT, ends;

	if (!keep_calls || switching[cpu] || (narrow && !arch->chains_32_bit))
		return 0;
	ends = walk_frames(cpu, task->calls, task->entry.regs[arch->fp], narrow ? 4 : 8, returns);
	moment->returns = MIN(returns->len, UINT16_MAX);
	g_byte_array_append(body, (guint8 *)returns->data, moment->returns * sizeof(uint64_t));
	return FLAG_CHAIN_KEPT | (ends ? FLAG_CHAIN_ENDS : 0);
}

/* The kernel has copied the stack between our two looks at it. */
static unsigned int add_stack(unsigned int cpu, struct moment *moment, GByteArray *body)
{
	const GByteArray *before = current[cpu]->stack;
	guint start = body->len;

	read_user_stack(cpu, body);
	moment->stack_bytes = body->len - start;
	if (moment->stack_bytes != before->len ||
	    (before->len && memcmp(body->data + start, before->data, before->len)))
		return FLAG_STACK_SHARED;
	return 0;
}

static void write_moment(unsigned int cpu, const struct level *level, uint64_t event)
{
	g_autoptr(GByteArray) body = g_byte_array_sized_new(1024);
	const struct task *task = current[cpu];
	const struct state *state = &level->state;
	size_t state_size = arch->register_count * sizeof(uint64_t), start;
	struct record_head head = {
		.kind = RECORD_SAMPLE,
		.flags = level->flags | task->flags | (switching[cpu] ? FLAG_SWITCHING : 0),
		.cpu = cpu,
		.source = level->source,
		.task = task->number,
	};
	struct moment moment = {
		.earliest = level->time,
		.latest = level->sample_time,
		.finished = now(),
		.stretch = level->stretch * MAX_CPUS + cpu,
		.entries = cpus[cpu].entries,
		.counts = level->counts,
		.kernel_when_finished = read_counts(cpu).kernel,
		.address = state->address,
		.event = event,
		.state_kind = state->kind,
		.state_flags = state->flags,
	};

	g_byte_array_set_size(body, sizeof(moment));
	g_byte_array_append(body, (guint8 *)state->regs, state_size);
	if (state->kind != RECORD_PEBS) {
		if (!(state->flags & FLAG_USER) && has_entry(task)) {
			moment.entry_kind = task->entry.kind;
			moment.entry_flags = task->entry.flags;
			g_byte_array_append(body, (guint8 *)task->entry.regs, state_size);
		}
		head.flags |= add_returns(cpu, &moment, body);
	}
	start = body->len;
	if (state->flags & FLAG_USER && level->source != SOURCE_FAULT &&
	    (arch->branches_32_bit || !(state->flags & FLAG_32_BIT)))
		read_branches(cpu, state->regs[arch->pc], body);
	moment.branches = (body->len - start) / (3 * sizeof(uint64_t));
	if (state->kind != RECORD_PEBS)
		head.flags |= add_stack(cpu, &moment, body);
	memcpy(body->data, &moment, sizeof(moment));
	write_record(head, body->data, body->len);
}

/* Whether a counter's interrupt would have come before now, had it been waiting. */
static bool nothing_has_waited(unsigned int cpu, struct counts counts)
{
	if (arch->counters_wait)
		return counts.user != cpus[cpu].user_at_entry;
	/* One that comes straight after a return may have waited for all of that handler. */
	return counts.kernel != cpus[cpu].at_return;
}

static void enter_kernel(unsigned int cpu, const struct state *state, uint64_t time)
{
	struct task *task = current[cpu];
	struct counts counts = read_counts(cpu);

	timeline_enters_kernel(cpu, state);
	cpus[cpu].entries++;
	if (nothing_has_waited(cpu, counts))
		cpus[cpu].at_entry = counts.kernel;
	cpus[cpu].user_at_entry = counts.user;
	if (!(state->flags & FLAG_MASKED))
		switching[cpu] = false;
	if (state->flags & FLAG_USER) {
		/* In a guest that was restored, its exec was not seen. */
		task->flags &= ~FLAG_KERNEL_THREAD;
		branches_enter_kernel(cpu, task->number, state);
		task->entry = *state;
		task->depth = 0;
	} else if (task->depth && state->kind == RECORD_EXCEPTION) {
		innermost(cpu)->flags |= FLAG_FAULTED;
	}
	/* Some entries never return, and must not pile up. */
	if (task->depth == MAX_NESTING)
		memmove(task->levels, task->levels + 1, --task->depth * sizeof(struct level));
	task->levels[task->depth++] = (struct level){
		.state = *state,
		.time = time,
		.kernel_at_entry = cpus[cpu].at_entry,
	};
	forces_see_entry(cpu);
}

void on_discontinuity(unsigned int cpu, enum qemu_plugin_discon_type type, uint64_t from_pc,
		      uint64_t to_pc, void *unused)
{
	struct state state = { 0 };
	uint64_t time = now();

	(void)to_pc;
	(void)unused;
	if (type == QEMU_PLUGIN_DISCON_HOSTCALL && has_ibs) {
		cpus[cpu].tagged = from_pc;
		return;
	}
	if (type == QEMU_PLUGIN_DISCON_EXCEPTION)
		forces_see_exception(cpu, from_pc);
	arch->read_state(cpu, type, from_pc, &state);
	if (state.kind == RECORD_NONE)
		return;
	if (state.kind == RECORD_PEBS)
		/* The record has already been stamped with the time. */
		write_moment(cpu, &(struct level){
			.state = state,
			.time = cpus[cpu].last_time,
			.sample_time = time,
			.source = SOURCE_PRECISE,
			.stretch = cpus[cpu].pauses + forced_breaks,
			.counts = read_counts(cpu),
		}, 0);
	else
		enter_kernel(cpu, &state, time);
	cpus[cpu].last_time = time;
}

void on_user_return(unsigned int cpu, void *unused)
{
	(void)unused;
	task_enters_user_mode(cpu);
	branches_enter_user_mode(cpu);
	timeline_enters_user_mode(cpu);
}

/* An NMI that comes inside another returns at once, and the outer one takes its sample. */
void on_exception_return(unsigned int cpu, void *unused)
{
	struct task *task = current[cpu];
	unsigned int depth = task->depth;
	uint64_t sp;

	cpus[cpu].at_return = read_counts(cpu).kernel;
	if (!arch->read_return_sp(cpu, &sp)) {
		on_user_return(cpu, unused);
		return;
	}
	while (depth--) {
		if (task->levels[depth].state.regs[arch->sp] == sp) {
			task->depth = depth;
			return;
		}
	}
}

static void expect(unsigned int cpu, enum source source)
{
	struct level *level = innermost(cpu);

	if (level)
		level->next_source = source;
}

static bool is_called_by_the_timer(unsigned int cpu)
{
	uint64_t caller = arch->read_return_address(cpu);

	return timer_start < caller && caller < timer_end;
}

/* The last PEBS record of a batch comes this way too, and in newer kernels so do the clocks. */
void on_counter(unsigned int cpu, void *unused)
{
	const struct level *level = innermost(cpu);

	(void)unused;
	if (is_called_by_the_timer(cpu))
		expect(cpu, SOURCE_TIMER);
	else if (level && level->next_source != SOURCE_PRECISE)
		expect(cpu, SOURCE_COUNTER);
}

void on_software(unsigned int cpu, void *unused)
{
	(void)unused;
	expect(cpu, SOURCE_FAULT);
}

void on_precise(unsigned int cpu, void *unused)
{
	(void)unused;
	expect(cpu, SOURCE_PRECISE);
}

/* A debugger's breakpoints overflow too, and other events than faults are raised by software. */
static enum source source_of_overflow(const struct level *level)
{
	enum record_kind kind = level->next_source == SOURCE_FAULT ? RECORD_EXCEPTION : RECORD_INTERRUPT;

	if (level->next_source == SOURCE_PRECISE || level->state.kind != kind)
		return SOURCE_NONE;
	return level->next_source;
}

void on_overflow(unsigned int cpu, void *unused)
{
	struct level *level = innermost(cpu);
	enum source source;
	uint64_t event;

	(void)unused;
	if (!level)
		return;
	/* To read a group for a sample, the kernel drains its members' PEBS records. */
	if (level->sample_time) {
		level->next_source = SOURCE_NONE;
		return;
	}
	if (is_called_by_the_timer(cpu))
		level->next_source = SOURCE_TIMER;
	source = source_of_overflow(level);
	event = read_register(cpu, arch->arguments[0]);
	/* One fault can make several events overflow. */
	if (level->next_source != SOURCE_FAULT)
		level->next_source = SOURCE_NONE;
	/* On the way to a sample, another event's tracepoint can be hit. */
	if (!source && event != level->event)
		return;
	level->source = source;
	if (!source)
		return;
	level->event = event;
	level->flags &= ~FLAG_REPEATED;
	level->stretch = cpus[cpu].pauses + cpus[cpu].unanswered[level->source]++;
	level->counts = read_counts(cpu);
	if (level->source == SOURCE_COUNTER) {
		level->counts.kernel = level->kernel_at_entry;
		level->state.address = cpus[cpu].tagged;
	}
	write_record((struct record_head){ RECORD_OVERFLOW, 0, cpu, level->source, 0 }, "", 0);
}

void on_sample(unsigned int cpu, void *unused)
{
	struct level *level = innermost(cpu);

	(void)unused;
	if (!level || !level->source || level->sample_time)
		return;
	/* Others' samples can come first, as when a throttle drains a group's PEBS records. */
	if (level->event != read_register(cpu, arch->arguments[3]))
		return;
	level->handle = read_register(cpu, arch->arguments[0]);
	level->sample_time = now();
	read_user_stack(cpu, g_byte_array_set_size(current[cpu]->stack, 0));
}

void on_output_end(unsigned int cpu, void *unused)
{
	struct level *level = innermost(cpu);
	uint64_t event = 0;

	(void)unused;
	if (!level || !level->sample_time || level->handle != read_register(cpu, arch->arguments[0]))
		return;
	/* A perf_output_handle starts with the event that was opened, also for a child's copy. */
	read_word(cpu, level->handle, 8, &event);
	write_moment(cpu, level, event);
	if (!(level->flags & FLAG_REPEATED))
		cpus[cpu].unanswered[level->source]--;
	level->flags |= FLAG_REPEATED;
	level->sample_time = 0;
	if (level->next_source == SOURCE_PRECISE)
		level->next_source = SOURCE_NONE;
}

void on_pause(unsigned int cpu, void *unused)
{
	(void)unused;
	cpus[cpu].pauses++;
}

void on_leave(unsigned int cpu, void *unused)
{
	switching[cpu] = true;
	on_pause(cpu, unused);
}

void on_switch(unsigned int cpu, void *unused)
{
	forces_see_switch(cpu);
	switch_task(cpu);
	timeline_switches(cpu);
	on_leave(cpu, unused);
}

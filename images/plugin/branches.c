// SPDX-License-Identifier: GPL-2.0-only
/*
 * The branches that user code has taken since the CPU last left the kernel,
 * which may clear or change the CPU's own record of earlier ones.
 */
#include "plugin.h"

#define TYPE_SHIFT	60
#define SIZE_SHIFT	56

struct branch {
	uint64_t source, target, type;
};

struct trace {
	uint64_t is_on;
	/* The last branch's offset in its page, type and size, until it is known where it went. */
	uint64_t pending;
	/* Of the last block, in the guest and in the host. */
	uint64_t page, host_page;
	struct branch ring[MAX_BRANCHES];
	unsigned int next, known;
};

static struct qemu_plugin_scoreboard *board;
/* Each CPU's place in it, since it last entered user mode. */
static struct trace *traces[MAX_CPUS];

/* With EVERY_BRANCH, those since each CPU entered user mode. */
static GByteArray *every_branch[MAX_CPUS];

#define FIELD(member)	qemu_plugin_scoreboard_u64_in_struct(board, struct trace, member)

void start_tracing_branches(void)
{
	board = new_rewound_scoreboard(sizeof(struct trace));
}

void branches_enter_user_mode(unsigned int cpu)
{
	struct trace *trace = traces[cpu] = qemu_plugin_scoreboard_find(board, cpu);

	trace->is_on = wanted.branch_types;
	trace->pending = trace->known = 0;
	if (wanted.branch_depth == EVERY_BRANCH)
		every_branch[cpu] = every_branch[cpu] ?: g_byte_array_new();
}

/* One entry to the kernel can serve two interrupts, and the first may empty the CPU's record. */
void on_branches_emptied(unsigned int cpu, void *unused)
{
	struct trace *trace = qemu_plugin_scoreboard_find(board, cpu);

	(void)unused;
	trace->pending = trace->known = 0;
}

static inline void arrive(unsigned int cpu, struct trace *trace, uint64_t target)
{
	uint64_t source = trace->page + trace->pending % SMALLEST_PAGE;
	enum branch_type type = trace->pending >> TYPE_SHIFT;
	bool goes_on = target == source + (trace->pending >> SIZE_SHIFT & 15);

	trace->pending = 0;
	if (type == BRANCH_NONE || (type == BRANCH_CONDITIONAL && goes_on))
		return;
	if (every_branch[cpu]) {
		g_byte_array_append(every_branch[cpu], (guint8 *)&(struct branch){ source, target, type },
				    sizeof(struct branch));
	} else if (type == BRANCH_UNKNOWN) {
		trace->known = 0;
	} else if (wanted.call_stack && type == BRANCH_RETURN) {
		trace->next--;
		trace->known -= trace->known > 0;
	} else if (wanted.call_stack && type == BRANCH_CALL && goes_on) {
		/* It only reads its own address, and never returns. */
	} else if (wanted.branch_types >> type & 1) {
		trace->ring[trace->next++ % MAX_BRANCHES] = (struct branch){ source, target, type };
		trace->known += trace->known < MIN(wanted.branch_depth, MAX_BRANCHES);
	}
}

void branches_enter_kernel(unsigned int cpu, uint64_t task, const struct state *state)
{
	struct trace *trace = traces[cpu];
	uint64_t pc = state->regs[arch->pc];

	if (!every_branch[cpu])
		return;
	/* A branch that faults has not been taken. */
	if (state->kind != RECORD_EXCEPTION || pc != trace->page + trace->pending % SMALLEST_PAGE)
		arrive(cpu, trace, pc);
	write_record((struct record_head){ .kind = RECORD_BRANCHES, .cpu = cpu, .task = task },
		     every_branch[cpu]->data, every_branch[cpu]->len);
	g_byte_array_unref(g_steal_pointer(&every_branch[cpu]));
}

/* To ask for the page takes longer than a lap of a short loop. */
static void on_block(unsigned int cpu, void *in_host)
{
	struct trace *trace = traces[cpu];
	uint64_t offset = (uintptr_t)in_host % SMALLEST_PAGE, host_page = (uintptr_t)in_host - offset;
	bool stays = trace->pending >> TYPE_SHIFT == BRANCH_CONDITIONAL && host_page == trace->host_page;
	uint64_t page = stays ? trace->page : running_page(cpu);

	arrive(cpu, trace, page + offset);
	trace->page = page;
	trace->host_page = host_page;
}

void trace_block(struct qemu_plugin_tb *tb)
{
	struct qemu_plugin_insn *last = qemu_plugin_tb_get_insn(tb, qemu_plugin_tb_n_insns(tb) - 1);
	uint64_t start = qemu_plugin_tb_vaddr(tb), size, type;
	uint8_t bytes[INSTRUCTION_ROOM] = { 0 };

	if (is_kernel_address(start))
		return;
	qemu_plugin_register_vcpu_tb_exec_cond_cb(tb, on_block, QEMU_PLUGIN_CB_R_REGS,
						  QEMU_PLUGIN_COND_NE, FIELD(is_on), 0,
						  qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(tb, 0)));
	size = qemu_plugin_insn_data(last, bytes, sizeof(bytes));
	type = arch->branch_type(bytes, size);
	if (type)
		qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(last,
			QEMU_PLUGIN_INLINE_STORE_U64, FIELD(pending),
			type << TYPE_SHIFT | size << SIZE_SHIFT |
			qemu_plugin_insn_vaddr(last) % SMALLEST_PAGE);
}

void read_branches(unsigned int cpu, uint64_t pc, GByteArray *bytes)
{
	struct trace *trace = qemu_plugin_scoreboard_find(board, cpu);
	unsigned int age;

	if (!trace->is_on)
		return;
	arrive(cpu, trace, pc);
	for (age = 1; age <= trace->known; age++)
		g_byte_array_append(bytes, (guint8 *)&trace->ring[(trace->next - age) % MAX_BRANCHES],
				    sizeof(struct branch));
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Log what the CPU held and had done at each sample.
 *
 *   log=PATH       where to
 *   driver=FD      or else run a repeatable guest for the harness at this socket
 *   wanted=PATH    the numbers of struct wanted, read at each perf_event_open()
 *   calls=on       keep each task's call stack
 *   count=on       count instructions
 *   branches=on    follow the branches of user code
 *   ibs=on         the CPU has IBS, and no PEBS
 *   timer=FROM-TO  the kernel function that makes a clock overflow
 *   HOOK=ADDR      a kernel function, for one of the hooks below; may be repeated
 *
 * The addresses only say when to look. No expected value is read from perf's data.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

extern const struct architecture *const __start_architectures[], *const __stop_architectures[];

static bool has_log, count, follow_branches;
static char *wanted_path;
static GHashTable *hooks;		/* kernel address to a mask of hook_kinds */

static void on_open(unsigned int cpu, void *unused)
{
	(void)unused;
	if (wanted_path)
		read_wanted(wanted_path);
	write_record((struct record_head){ .kind = RECORD_OPEN, .task = current[cpu]->number }, "", 0);
}

static void on_file(unsigned int cpu, void *unused)
{
	uint64_t content = read_register(cpu, arch->arguments[2]);

	(void)unused;
	write_record((struct record_head){ .kind = RECORD_FILE, .task = current[cpu]->number },
		     &content, sizeof(content));
}

static void on_unstable(unsigned int cpu, void *unused)
{
	(void)unused;
	write_record((struct record_head){ .kind = RECORD_UNSTABLE, .cpu = cpu }, "", 0);
}

/* harness/witness/hooks.py says which functions these stand for. */
static const struct {
	const char *prefix;
	qemu_plugin_vcpu_udata_cb_t callback;
} hook_kinds[] = {
	{ "counter=", on_counter }, { "software=", on_software }, { "precise=", on_precise },
	{ "overflow=", on_overflow }, { "sample=", on_sample }, { "end=", on_output_end },
	{ "pause=", on_pause }, { "switch=", on_switch },
	{ "leave=", on_leave }, { "arrive=", on_arrive },
	{ "clone=", on_clone }, { "fork=", on_fork },
	{ "unshare=", on_unshare }, { "setns=", on_setns },
	{ "exec=", on_exec }, { "rewrite=", on_rewrite }, { "exit=", on_task_exit },
	{ "detour=", on_detour }, { "open=", on_open }, { "unstable=", on_unstable },
	{ "newfile=", on_file },
	/* The last DRIVEN_HOOKS are for a driven guest alone. */
	{ "exec=", on_exec_point }, { "exit=", on_exit_point }, { "fault=", on_page_fault },
	{ "print=", on_print }, { "halt=", on_halt },
};

#define DRIVEN_HOOKS	5

static void on_call(unsigned int cpu, void *return_offset)
{
	push_call(current[cpu]->calls, (struct call){
		.return_address = running_page(cpu) + (uintptr_t)return_offset,
		.sp = read_register(cpu, arch->sp_name),
		.fp = read_register(cpu, arch->fp_name),
	});
}

static void watch(struct qemu_plugin_insn *insn, qemu_plugin_vcpu_udata_cb_t callback)
{
	uintptr_t next = qemu_plugin_insn_vaddr(insn) % SMALLEST_PAGE + qemu_plugin_insn_size(insn);

	qemu_plugin_register_vcpu_insn_exec_cb(insn, callback, QEMU_PLUGIN_CB_R_REGS, (void *)next);
}

static void watch_instruction(struct qemu_plugin_insn *insn)
{
	uint64_t address = qemu_plugin_insn_vaddr(insn);
	uint8_t bytes[INSTRUCTION_ROOM] = { 0 };
	size_t i, size = qemu_plugin_insn_data(insn, bytes, sizeof(bytes));
	uintptr_t kinds;

	if (!is_kernel_address(address)) {
		if (keep_calls && arch->is_call(bytes, size))
			watch(insn, on_call);
		return;
	}
	if (arch->is_exception_return(bytes, size))
		watch(insn, on_exception_return);
	if (arch->is_system_call_return && arch->is_system_call_return(bytes, size))
		watch(insn, on_user_return);
	if (arch->watch_kernel_instruction)
		arch->watch_kernel_instruction(insn, bytes);
	kinds = (uintptr_t)g_hash_table_lookup(hooks, (void *)(uintptr_t)address);
	if (!is_driven)
		kinds &= (1 << (G_N_ELEMENTS(hook_kinds) - DRIVEN_HOOKS)) - 1;
	for (i = 0; kinds >> i; i++)
		if (kinds >> i & 1)
			watch(insn, hook_kinds[i].callback);
}

static void on_translation(struct qemu_plugin_tb *tb, void *unused)
{
	size_t i;

	(void)unused;
	watch_closely(tb);
	for (i = 0; i < qemu_plugin_tb_n_insns(tb); i++)
		watch_instruction(qemu_plugin_tb_get_insn(tb, i));
	if (count || is_driven)
		count_block(tb);
	if (is_driven)
		watch_hypercalls(tb);
	if (follow_branches)
		trace_block(tb);
}

static void on_new_cpu(unsigned int cpu, void *unused)
{
	(void)unused;
	machine_add_cpu(cpu);
	tasks_add_cpu(cpu);
}

static bool parse_option(const char *option)
{
	bool is_a_hook = false;
	int descriptor;
	size_t i;

	if (sscanf(option, "driver=%d", &descriptor) == 1)
		return has_log = start_driver(descriptor);
	if (g_str_has_prefix(option, "log="))
		return has_log = open_log(option + strlen("log="));
	if (g_str_has_prefix(option, "wanted="))
		return (wanted_path = g_strdup(option + strlen("wanted="))) != NULL;
	if (sscanf(option, "timer=%" SCNx64 "-%" SCNx64, &timer_start, &timer_end) == 2)
		return true;
	if (!strcmp(option, "calls=on"))
		return keep_calls = true;
	if (!strcmp(option, "ibs=on"))
		return has_ibs = true;
	if (!strcmp(option, "count=on"))
		return count = true;
	if (!strcmp(option, "branches=on"))
		return follow_branches = arch->branch_type != NULL;
	for (i = 0; i < G_N_ELEMENTS(hook_kinds); i++) {
		const char *prefix = hook_kinds[i].prefix;

		if (g_str_has_prefix(option, prefix)) {
			void *address = (void *)(uintptr_t)strtoull(option + strlen(prefix), NULL, 0);
			uintptr_t kinds = (uintptr_t)g_hash_table_lookup(hooks, address);

			g_hash_table_insert(hooks, address, (void *)(kinds | 1 << i));
			is_a_hook = true;
		}
	}
	return is_a_hook;
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info, int argc,
					   char **argv)
{
	const struct architecture *const *known;
	int i;

	for (known = __start_architectures; known < __stop_architectures; known++)
		if (!strcmp(info->target_name, (*known)->name))
			arch = *known;
	hooks = g_hash_table_new(NULL, NULL);
	for (i = 0; arch && i < argc; i++) {
		if (!parse_option(argv[i])) {
			fprintf(stderr, "cpu-log: cannot use %s\n", argv[i]);
			return -1;
		}
	}
	if (!arch || !has_log) {
		fprintf(stderr, "cpu-log: needs log=PATH or driver=FD, and a file for %s\n", info->target_name);
		return -1;
	}
	write_names();
	start_counting();
	start_tracing_branches();

	qemu_plugin_register_vcpu_init_cb(id, on_new_cpu, NULL);
	qemu_plugin_register_vcpu_discon_cb(id, QEMU_PLUGIN_DISCON_ALL, on_discontinuity, NULL);
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation, NULL);
	return 0;
}

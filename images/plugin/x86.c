// SPDX-License-Identifier: GPL-2.0-only
/*
 * What QEMU reports, with the project's series:
 *   exception  before a fault or INT n is delivered, and after SYSCALL or SYSENTER
 *   interrupt  after anything is delivered through the IDT
 *   hostcall   at a PEBS record, or an IBS sample
 */
#include <string.h>

#include "plugin.h"

enum { AX, BX, CX, DX, SI, DI, BP, SP, IP, FLAGS, CS, SS, R8, R11 = R8 + 3, SSP = R8 + 8 };

/* What SYSRET loads on Linux, and so what a 64-bit task must have had. */
#define USER_CS_64	0x33
#define USER_SS		0x2b
#define USER_CS_32	0x23
#define SH_STK_EN	1
#define FLAGS_IF	0x200
#define MSI_ADDRESS(cpu)	(0xfee00000 | (cpu) << 12)
#define MSI_NMI		0x400

static bool delivering_exception[MAX_CPUS] REWOUND;

static void read_general_registers(unsigned int cpu, struct state *state)
{
	static const char *const names[] = {
		"rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "rip", "eflags", "cs", "ss",
		"r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
	};
	size_t i;

	for (i = 0; i < G_N_ELEMENTS(names); i++)
		state->regs[i] = read_register(cpu, names[i]);
}

/* The CPU aligns the stack to 16 bytes, then pushes five words and perhaps an error code. */
static void read_interrupt_frame(unsigned int cpu, struct state *state)
{
	static const int pushed[] = { IP, CS, FLAGS, SP, SS };
	uint64_t frame = state->regs[SP] | 8;
	size_t i;

	for (i = 0; i < G_N_ELEMENTS(pushed); i++)
		if (!read_word(cpu, frame + 8 * i, 8, &state->regs[pushed[i]]))
			state->kind = RECORD_NONE;
}

static void undo_syscall(unsigned int cpu, uint64_t from_pc, struct state *state)
{
	uint64_t opcode;

	/* SYSENTER keeps no return address or stack pointer; the kernel makes them up. */
	if (!read_word(cpu, from_pc, 2, &opcode) || opcode != 0x050f || from_pc + 2 != state->regs[CX] ||
	    is_kernel_address(state->regs[SP]))
		state->kind = RECORD_REWRITE;
	state->regs[IP] = state->regs[CX];
	state->regs[FLAGS] = state->regs[R11];
	state->regs[CS] = USER_CS_64;
	state->regs[SS] = USER_SS;
}

static void read_state(unsigned int cpu, enum qemu_plugin_discon_type type, uint64_t from_pc,
		       struct state *state)
{
	const char *ssp = "pl3_ssp";
	uint64_t opcode;

	if (type == QEMU_PLUGIN_DISCON_EXCEPTION &&
	    (is_kernel_address(from_pc) || read_register(cpu, "cs") & 3)) {
		delivering_exception[cpu] = true;
		return;
	}

	read_general_registers(cpu, state);
	if (type == QEMU_PLUGIN_DISCON_EXCEPTION) {
		state->kind = RECORD_SYSCALL;
		undo_syscall(cpu, from_pc, state);
	} else if (type == QEMU_PLUGIN_DISCON_HOSTCALL) {
		state->kind = RECORD_PEBS;
		state->address = from_pc;
		ssp = "ssp";
	} else {
		state->kind = delivering_exception[cpu] ? RECORD_EXCEPTION : RECORD_INTERRUPT;
		delivering_exception[cpu] = false;
		read_interrupt_frame(cpu, state);
		if (state->kind == RECORD_EXCEPTION && state->regs[IP] == from_pc + 2 &&
		    read_word(cpu, from_pc, 2, &opcode) && opcode == 0x80cd)
			state->kind = RECORD_SYSCALL;
		if (state->kind == RECORD_EXCEPTION)
			state->address = read_register(cpu, "cr2");
	}

	if (!(state->regs[CS] & 3)) {
		state->flags = state->regs[FLAGS] & FLAGS_IF ? 0 : FLAG_MASKED;
		return;
	}
	state->flags = FLAG_USER | (state->regs[CS] == USER_CS_32 ? FLAG_32_BIT : 0);
	if (read_register(cpu, "u_cet") & SH_STK_EN)
		state->regs[SSP] = read_register(cpu, ssp);
}

/* Segment, size, NOTRACK, BND, REP and REX prefixes. */
static size_t count_prefixes(const uint8_t *bytes, size_t size)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3 };
	size_t i = 0;

	while (i + 1 < size && (memchr(legacy, bytes[i], sizeof(legacy)) || bytes[i] >> 4 == 4))
		i++;
	return i;
}

static enum branch_type branch_type(const uint8_t *bytes, size_t size)
{
	static const enum branch_type group_5[8] = {
		[2] = BRANCH_INDIRECT_CALL, [3] = BRANCH_UNKNOWN,
		[4] = BRANCH_INDIRECT_JUMP, [5] = BRANCH_UNKNOWN,
	};
	const uint8_t *opcode = bytes + count_prefixes(bytes, size);

	/* With no distance to go, a branch that is taken looks like one that is not. */
	switch (opcode[0]) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return opcode[1] ? BRANCH_CONDITIONAL : BRANCH_UNKNOWN;
	case 0x0f:
		if (opcode[1] >> 4 != 8)
			return BRANCH_NONE;
		return memcmp(opcode + 2, "\0\0\0", 4) ? BRANCH_CONDITIONAL : BRANCH_UNKNOWN;
	case 0xe9:
	case 0xeb:
		return BRANCH_JUMP;
	case 0xe8:
		return BRANCH_CALL;
	case 0xc2:
	case 0xc3:
		return BRANCH_RETURN;
	case 0x9a:
	case 0xca:
	case 0xcb:
	case 0xcf:
	case 0xea:
		return BRANCH_UNKNOWN;
	case 0xff:
		return group_5[opcode[1] >> 3 & 7];
	default:
		return BRANCH_NONE;
	}
}

static bool is_call(const uint8_t *bytes, size_t size)
{
	enum branch_type type = branch_type(bytes, size);

	return type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL;
}

static bool repeats(const uint8_t *bytes, size_t size)
{
	static const uint8_t strings[] = { 0xa4, 0xa5, 0xa6, 0xa7, 0xaa, 0xab, 0xac, 0xad, 0xae, 0xaf };
	size_t prefixes = count_prefixes(bytes, size);

	return memchr(strings, bytes[prefixes], sizeof(strings)) &&
	       (memchr(bytes, 0xf2, prefixes) || memchr(bytes, 0xf3, prefixes));
}

static bool is_system_call_return(const uint8_t *bytes, size_t size)
{
	return size == count_prefixes(bytes, size) + 2 && !memcmp(bytes + size - 2, "\x0f\x07", 2);
}

static bool is_exception_return(const uint8_t *bytes, size_t size)
{
	return size == 2 && bytes[0] == 0x48 && bytes[1] == 0xcf;
}

static bool read_return_sp(unsigned int cpu, uint64_t *sp)
{
	uint64_t frame = read_register(cpu, "rsp"), cs;

	return read_word(cpu, frame + 8, 8, &cs) && !(cs & 3) && read_word(cpu, frame + 24, 8, sp);
}

static uint64_t read_return_address(unsigned int cpu)
{
	uint64_t address;

	return read_word(cpu, read_register(cpu, "rsp"), 8, &address) ? address : 0;
}

static bool masks_interrupts(unsigned int cpu)
{
	return !(read_register(cpu, "eflags") & FLAGS_IF);
}

static uint64_t return_at_once(unsigned int cpu)
{
	uint64_t address = read_return_address(cpu);

	write_register(cpu, "rsp", read_register(cpu, "rsp") + 8);
	return address;
}

static const char *general_register(unsigned int number)
{
	static const char names[][4] = { "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi" };

	return names[number % G_N_ELEMENTS(names)];
}

/* As a device's message to that CPU's APIC. */
static bool send_nmi(unsigned int cpu)
{
	write_to_a_device(cpu, MSI_ADDRESS(cpu), MSI_NMI);
	return true;
}

static unsigned int hypercall(const uint8_t *bytes, size_t size)
{
	return size == 7 && !memcmp(bytes, "\x0f\x1f\x80", 3) && !memcmp(bytes + 4, "ppf", 3) ?
	       bytes[3] : 0;
}

static const char register_names[][8] = {
	"ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip", "flags", "cs", "ss",
	"r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "ssp",
};

static const struct architecture x86 = {
	.name = "x86_64",
	.register_names = register_names,
	.register_count = G_N_ELEMENTS(register_names),
	.fp = BP, .sp = SP, .sp_32_bit = SP, .pc = IP,
	.fp_name = "rbp", .sp_name = "rsp",
	.arguments = { "rdi", "rsi", "rdx", "rcx", "r8", "r9" },
	.result = "rax",
	.chains_32_bit = true,
	.branches_32_bit = true,
	.read_state = read_state,
	.is_call = is_call,
	.is_exception_return = is_exception_return,
	.read_return_sp = read_return_sp,
	.read_return_address = read_return_address,
	.masks_interrupts = masks_interrupts,
	.return_at_once = return_at_once,
	.general_register = general_register,
	.send_nmi = send_nmi,
	.hypercall = hypercall,
	.is_system_call_return = is_system_call_return,
	.repeats = repeats,
	.branch_type = branch_type,
};
ARCHITECTURE(x86);

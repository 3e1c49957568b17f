// SPDX-License-Identifier: GPL-2.0-only
/* The program lets a sample through only if its user stack starts with PERF_CONTEXT_USER. */
#include "../repro.h"

#include <linux/bpf.h>

static const struct bpf_insn code[] = {
	{ BPF_ALU64 | BPF_MOV | BPF_X, 2, 10 },
	{ BPF_ALU64 | BPF_ADD | BPF_K, 2, .imm = -8 },
	{ BPF_ALU64 | BPF_MOV | BPF_K, 3, .imm = 8 },
	{ BPF_ALU64 | BPF_MOV | BPF_K, 4, .imm = BPF_F_USER_STACK },
	{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_stack },
	{ BPF_LDX | BPF_MEM | BPF_DW, 1, 10, -8 },
	{ BPF_ALU64 | BPF_MOV | BPF_K, 0, .imm = 1 },
	{ BPF_JMP | BPF_JEQ | BPF_K, 1, .off = 1, .imm = (int)PERF_CONTEXT_USER },
	{ BPF_ALU64 | BPF_MOV | BPF_K, 0, .imm = 0 },
	{ BPF_JMP | BPF_EXIT },
};

int main(void)
{
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_PERF_EVENT };
	int event = OPEN(0, -1, -1, 0, SOFTWARE(CPU_MIGRATIONS), .sample_period = 1,
			 .sample_type = PERF_SAMPLE_CALLCHAIN);
	struct perf_event_mmap_page *ring;

	move_to(0);
	load.insn_cnt = sizeof(code) / sizeof(*code);
	load.insns = (uintptr_t)code;
	load.license = (uintptr_t)"GPL";
	TRY(ioctl(event, PERF_EVENT_IOC_SET_BPF, TRY(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)))));
	ring = map_ring(event);
	move_to(1);
	return verdict("bytes of samples whose first frame was the marker", ring->data_head, 0, 0);
}

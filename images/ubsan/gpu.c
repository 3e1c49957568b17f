// SPDX-License-Identifier: GPL-2.0-only
/* The hooks for amdgcn and nvptx64. This links, and has never run on a GPU. */
#include "device.h"

/* harness/ubsan/gpu.py sets these: memory that is coherent with the host's, and the code object. */
struct mailbox *ubsan_mailbox;
struct image ubsan_image;

void ubsan_open(struct link *link)
{
	if (!ubsan_mailbox)
		ubsan_trap();
	link->mailbox = ubsan_mailbox;
	link->image = ubsan_image;
}

void ubsan_close(const struct link *link)
{
	(void)link;
}

void ubsan_pause(void)
{
#ifdef __NVPTX__
	asm volatile("nanosleep.u32 1000000;");
#else
	for (int i = 0; i < 256; i++)
		__builtin_amdgcn_s_sleep(127);
#endif
}

void ubsan_fence(void)
{
#ifdef __NVPTX__
	__nvvm_membar_sys();
#else
	__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
#endif
}

void ubsan_trap(void)
{
	__builtin_trap();
}

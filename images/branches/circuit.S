/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * circuit(): laps of one fixed path through every kind of near branch.
 *
 * Taken branch N goes from the label from_N to the label to_N, and the test
 * knows each one's kind. No code is passed twice in a lap, so an address says
 * which branch came last. The way out is a taken branch too: one that fell
 * through at the end of the last lap would look like a lost entry.
 */
#include "native.h"

#define LAPS	2000

	.text
	.globl	circuit, probe_site
	.type	circuit, @function
circuit:
	mov	$LAPS, %eax
from_entry:
	jmp	to_10
	int3

to_10:	test	%eax, %eax
from_exit:
	jz	to_exit			/* not recorded until it is taken */
from_0:	jnz	to_0
	int3
to_0:	nop
from_1:	jmp	to_1
	int3
to_1:	mov	$to_2, %edx
from_2:	jmp	*DX
	int3
to_2:	nop
from_3:	call	to_3
to_6:	mov	$to_7, %edx
from_7:	call	*DX
to_8:
probe_site:
	nop				/* a uprobe emulates it, and need not single-step */
from_9:	jmp	to_9
	int3

to_3:	mov	$to_4, %ecx
from_4:	call	*CX
to_5:	nop
from_6:	ret
	int3
to_4:	nop
from_5:	ret
	int3
to_7:	nop
from_8:	ret
	int3

to_9:	dec	%eax
from_10:
	jns	to_10
	int3
to_exit:
	ret
	.size	circuit, to_exit - circuit

	.section .note.GNU-stack, "", @progbits

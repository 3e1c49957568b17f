/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tests run under monitor.S.  UD2 ends a snippet: as a fault, it is never counted. */

.macro step name, insn:vararg
\name:	\insn
\name\()_end:
	ud2
.endm

	.text
	.balign	4096

	/* Valid in 32-bit code too. */
	.code64
stop:	ud2
	step	near_call, call stop
	step	zero_length_call, call zero_length_call_end
	step	indirect_call, call *%rdi
	step	near_ret, ret
	step	near_ret_24, ret $24
	step	far_call32, lcall *(%rdi)
	step	far_jmp, ljmp *(%rdi)
	step	far_ret32, lretl
	step	int_32, int $32
	step	rdsspd, rdsspd %eax
	step	incsspd, incsspd %eax
	step	wrssd, wrssd %eax, (%rdi)
	step	wrussd, wrussd %eax, (%rdi)
	step	rstorssp, rstorssp (%rdi)
	step	saveprevssp, saveprevssp
	step	sysenter, sysenter
	step	load, mov (%rdi), %eax
	step	store, mov %eax, (%rdi)

	step	far_call64, rex.w lcall *(%rdi)
	step	far_ret64, lretq
	step	iret64, iretq
	step	syscall, syscall
	step	load_and_store, incl (%rdi)
	step	sysret64, sysretq
	step	sysexit32, sysexitl
	step	rdsspq, rdsspq %rax
	step	incsspq, incsspq %rax
	step	wrssq, wrssq %rax, (%rdi)
	step	wrussq, wrussq %rax, (%rdi)
	step	setssbsy, setssbsy
	step	clrssbsy, clrssbsy (%rdi)
	step	endbr64, endbr64
	step	cpuid, cpuid
	step	rdmsr, rdmsr
	step	wrmsr, wrmsr
	step	rdpmc, rdpmc
	step	rdtsc, rdtsc
	step	read_cr0, mov %cr0, %rax
	step	write_cr0, mov %rax, %cr0
	step	read_cr4, mov %cr4, %rax
	step	write_cr4, mov %rax, %cr4
	step	xsetbv, xsetbv
	step	xsavec, xsavec (%rdi)
	step	xsaves, xsaves (%rdi)
	step	xrstor, xrstor (%rdi)
	step	xrstors, xrstors (%rdi)
	step	read_xmm1, movq %xmm1, %rax
	step	write_xmm1, movq %rax, %xmm1
	step	read_mxcsr, stmxcsr (%rdi)
	step	write_mxcsr, ldmxcsr (%rdi)
	step	rep_stos, rep stosb
	step	pause, pause
	step	endbr32, endbr32
	step	int3, int3
	step	indirect_jmp, jmp *%rdi
	step	notrack_call, notrack call *%rdi
	step	notrack_jmp, notrack jmp *%rdi
	step	notrack_then_fs, .byte 0x3e, 0x64, 0xff, 0xe7
	step	load_ymm1, vmovdqu (%rdi), %ymm1
	step	vzeroupper, vzeroupper

	.code32
	step	near_call16, callw *%di
	.code64

	/* Three instructions and one branch a turn; valid in 32-bit code too. */
loop:	add	$3, %eax
	sub	$1, %ecx
loop_branch:
	jnz	loop
loop_end:
	ud2

	/* Seven branches a turn, of which only the last is ever taken. */
hesitate:
	sub	$1, %ecx
	.rept	6
	js	stop
	.endr
	jnz	hesitate
hesitate_end:
	ud2

	/* The first loop between two WRMSRs to the MSR in ESI: first EDX:EAX, then zero. */
kernel_loop:
	mov	%esi, %ecx
	wrmsr
1:	add	$3, %eax
	sub	$1, %edi
kernel_loop_branch:
	jnz	1b
	xor	%eax, %eax
	xor	%edx, %edx
	wrmsr
	ud2

	/* Writes the MSR, and halts with interrupts off three instructions later. */
halt:	wrmsr
	nop
	nop
	nop
	hlt
halt_end:
	ud2

mov_ss:	mov	%eax, %ss
	inc	%rbx
	inc	%rbx
	ud2

wrmsr_then_jump:
	wrmsr
	jmp	*%rsi

wrmsr_then_straight:
	wrmsr
	/* RBX tells how many of its three-byte instructions ran.  It crosses a page. */
straight:
	.rept	1500
	inc	%rbx
	.endr
straight_end:
	ud2

three_then_load:
	nop
	nop
	nop
	mov	(%rdi), %eax
	nop
	ud2

	/* RBX and RAX get the counter, six instructions apart. */
rdpmc_twice:
	rdpmc
	mov	%rax, %rbx
	.rept	4
	nop
	.endr
	rdpmc
	ud2

	/*
	 * Every kind of branch.  A taken one goes from NAME to NAME_to.  It
	 * wants RCX = 2, RSI = path_ind_jmp_to and RDI = path_ind_call_to, and is
	 * valid in 32-bit code too.
	 */
path:	xor	%eax, %eax
	jnz	stop			/* backward and not taken */
path_cond:
	jz	path_cond_to
	ud2
path_cond_to:
path_rel_jmp:
	jmp	path_rel_jmp_to
	ud2
path_rel_jmp_to:
path_ind_jmp:
	jmp	*%rsi
	ud2
path_ind_jmp_to:
path_rel_call:
	call	path_rel_call_to
path_ret1_to:
path_ind_call:
	call	*%rdi
path_ret2_to:
path_loop_to:
	nop
path_loop:
	loop	path_loop_to		/* taken once, then not */
path_jrcxz:
	jrcxz	path_jrcxz_to
	ud2
path_jrcxz_to:
path_far_jmp:
	ljmp	*(%rbx)			/* RBX points to path_far_jmp_to */
	ud2
path_rel_call_to:
path_ret1:
	ret
path_ind_call_to:
path_ret2:
	ret
path_far_jmp_to:
	ud2

	/* Writes EAX to IA32_LBR_CTL, and goes where the stack says. */
lbr_on:	mov	$0x14ce, %ecx
	wrmsr
lbr_on_iret:
	iretq

lbr_off:
	mov	$0x14ce, %ecx
	xor	%eax, %eax
	xor	%edx, %edx
	wrmsr
	ud2

	/* For a second CPU: notes three of the LBR's MSRs at 0x9000, and changes them. */
	.code16
swap_lbr_msrs:
	.macro	swap_msr msr, value, place
	mov	$\msr, %ecx
	rdmsr
	mov	%eax, \place
	mov	$\value, %eax
	wrmsr
	.endm
	swap_msr 0x1500, 0, 0x9000
	swap_msr 0x14cf, 16, 0x9008
	swap_msr 0x1500, 0x1234, 0x9010
	swap_msr 0x14ce, 5, 0x9010
	incw	0x9018
	hlt
swap_lbr_msrs_end:

	/* Likewise: notes its kind of core, and ten branches as two events count them. */
small_core:
	mov	$0x1a, %eax
	xor	%ecx, %ecx
	cpuid
	mov	%eax, 0x9000
	swap_msr 0x186, 0x427ec4, 0x9008
	swap_msr 0x187, 0x4211c4, 0x9010
	mov	$10, %cx
1:	loop	1b
	swap_msr 0xc1, 0, 0x9008
	swap_msr 0xc2, 0, 0x9010
	incw	0x9018
	hlt
small_core_end:
	.code64

	/* Each jump is two bytes long and skips two. */
jumps:
	.rept	40
	jmp	1f
	ud2
1:
	.endr
	ud2

	/* Descends until ECX calls are open, then returns from EDX of them. */
descend:
	call	1f			/* reads RIP; no frame */
1:	pop	%rax
	test	%ecx, %ecx
	jz	2f
	dec	%ecx
descend_call:
	call	descend
2:	sub	$1, %edx
	jc	stop
	ret

	/*
	 * Counts its turns in RBX and at (RDI) until 8(RDI) is set.  A turn is six
	 * instructions, of which three are branches.
	 */
wait:	call	wait_turn
wait_check:
	cmpq	$0, 8(%rdi)
wait_branch:
	je	wait
	ud2
wait_turn:
	inc	%rbx
	mov	%rbx, (%rdi)
wait_ret:
	ret

	.section .note.GNU-stack, "", @progbits

/* The routines that gate.h and gate_frame.h declare and explain. */

#define FRAME_TAIL 144 /* the return address, the pc and the red zone */
#define UNUSUAL_FLAGS 0x40400 /* direction and alignment check, which C code needs clear */
#define LEAVE_FRAME ret $FRAME_TAIL - 8

.macro routine name
	.globl \name
	.hidden \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
.endm

.macro end_routine name
	.cfi_endproc
	.size \name, . - \name
.endm

/* The caller is the original instruction, whose address the stub has pushed below the red zone. */
.macro called_from_stub
	.cfi_def_cfa_offset FRAME_TAIL
	.cfi_offset %rip, 8 - FRAME_TAIL
.endm

/* Calls a C function with the struct gate_frame, and then takes all registers from that frame. */
.macro call_with_frame function
	pushfq
	.cfi_adjust_cfa_offset 8
	.irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rsp, rbx, rdx, rcx, rax
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	.cfi_rel_offset %rbp, 40
	mov %rsp, %rdi
	and $-16, %rsp
	testl $UNUSUAL_FLAGS, 128(%rbp)
	jz 1f
	push $0
	popfq
1:	call \function
	/* popfq is slow, and seldom needed: the addition sets the overflow flag, and sahf the rest. */
	mov 128(%rbp), %eax
	test $UNUSUAL_FLAGS, %eax
	jz 2f
	push %rax
	popfq
2:	mov %eax, %ecx
	shl $20, %ecx
	and $0x80000000, %ecx
	add %ecx, %ecx
	mov %al, %ah
	sahf
	mov %rbp, %rsp
	.cfi_def_cfa_register %rsp
	/* Each slot is cleared: a stale pointer on the stack could hide a leak. */
	.irp register, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	pop %\register
	.cfi_adjust_cfa_offset -8
	.ifc \register, rsi
	.cfi_restore %rbp
	.endif
	movq $0, -16(%rsp)
	.endr
	movq $0, -8(%rsp)
	lea 8(%rsp), %rsp
	.cfi_adjust_cfa_offset -8
.endm

	.text

routine gate_entry
	called_from_stub
	call_with_frame gate_dispatch
	LEAVE_FRAME
end_routine gate_entry

/* A system call overwrites rcx, so C says there how to go on. */
routine gate_system_call_entry
	called_from_stub
	call_with_frame gate_before_system_call
	jmp *%rcx
end_routine gate_system_call_entry

routine gate_skip_system_call
	called_from_stub
	LEAVE_FRAME
end_routine gate_skip_system_call

routine gate_system_calls
	called_from_stub
	.set number, 0
	.rept 512
	mov $number, %eax
	syscall
	jmp after_system_call
	.p2align 4, 0xCC
	.set number, number + 1
	.endr
after_system_call:
	call_with_frame gate_after_system_call
	LEAVE_FRAME
end_routine gate_system_calls

/* The function is in r11. */
routine gate_call_native
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	call *%r11
	.globl gate_native_return
	.hidden gate_native_return
gate_native_return:
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	jmp *gate_return_routine(%rip)
end_routine gate_call_native

/* Returns to the copy of its caller. */
routine access_enter
	mov gate_return_routine(%rip), %rax
	test %rax, %rax
	jz 1f
	jmp *%rax
1:	ret
end_routine access_enter

/* It is never copied, and so returns to its caller's original. */
routine access_leave
	ret
end_routine access_leave

/* Leaves no frame of its own, so that the handler sees the stack that the kernel made. */
routine gate_signal_entry
	.irp register, rdi, rsi, rdx
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	call gate_before_handler
	.irp register, rdx, rsi, rdi
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	test %rax, %rax
	jnz 1f
	ret
1:	push %rax
	.cfi_adjust_cfa_offset 8
	xor %eax, %eax
	jmp *gate_return_routine(%rip)
end_routine gate_signal_entry

#define VECTOR_STATE 0xE6 /* SSE, AVX and AVX-512, as XSAVE's components */
#define VECTOR_STATE_BYTES 2752
#define XSAVE_HEADER 512

routine gate_call_keeping_vectors
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	test %rdx, %rdx
	cmovnz %rdx, %rsp
	sub $VECTOR_STATE_BYTES, %rsp
	and $-64, %rsp
	.irp word, 0, 1, 2, 3, 4, 5, 6, 7
	movq $0, XSAVE_HEADER + 8 * \word(%rsp)
	.endr
	mov $VECTOR_STATE, %eax
	xor %edx, %edx
	xsave (%rsp)
	xchg %rdi, %rsi
	call *%rsi
	mov $VECTOR_STATE, %eax
	xor %edx, %edx
	xrstor (%rsp)
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
end_routine gate_call_keeping_vectors

/* No instruction takes a register's number from another, so these jump into a table. */
.macro jump_into_table
	lea 1f(%rip), %rax
	shl $4, %edi
	add %rdi, %rax
	jmp *%rax
	.p2align 4
1:
.endm

routine gate_read_mask
	jump_into_table
	.irp number, 0, 1, 2, 3, 4, 5, 6, 7
	kmovq %k\number, %rax
	ret
	.p2align 4
	.endr
end_routine gate_read_mask

routine gate_read_vector
	test %sil, %sil
	jz 2f
	add $16, %edi
2:	jump_into_table
	.irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	vmovdqu %ymm\number, (%rdx)
	ret
	.p2align 4
	.endr
	.irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	vmovdqu64 %zmm\number, (%rdx)
	ret
	.p2align 4
	.endr
end_routine gate_read_vector

	.bss
	.globl gate_return_routine
	.hidden gate_return_routine
	.p2align 3
gate_return_routine:
	.zero 8

	.section .note.GNU-stack, "", @progbits

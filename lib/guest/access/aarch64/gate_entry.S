/* The routines that gate.h and gate_frame.h declare and explain. */

#define SPILL 32
#define FRAME 272 /* struct gate_frame, without its spill */
#define RETURN_ADDRESS 240
#define FLOAT_STATUS 256
#define VECTORS 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
#define PREDICATES 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15

	.arch armv8-a+sve

.macro routine name
	.globl \name
	.hidden \name
	.type \name, %function
	.p2align 4
\name:
	.cfi_startproc
.endm

.macro end_routine name
	.cfi_endproc
	.size \name, . - \name
.endm

/* Adds a row to gate_entries. */
.macro entry function
9:	stp x0, x1, [sp, #-FRAME]!
	.cfi_adjust_cfa_offset FRAME
	adrp x1, \function
	add x1, x1, :lo12:\function
	b call_with_frame
	.cfi_adjust_cfa_offset -FRAME
	.pushsection .data.rel.ro
	.quad 9b
	.popsection
.endm

/* Each slot is cleared: a stale pointer on the stack could hide a leak. */
.macro take_pair one, other
	ldp x\one, x\other, [sp, #8 * \one]
	.if \other == 19
	.cfi_restore x19
	.endif
	stp xzr, xzr, [sp, #8 * \one]
.endm

.macro each_pair action
	\action 2, 3; \action 4, 5; \action 6, 7; \action 8, 9; \action 10, 11; \action 12, 13
	\action 14, 15; \action 16, 17; \action 18, 19; \action 20, 21; \action 22, 23
	\action 24, 25; \action 26, 27; \action 28, 29
.endm

.macro save_pair one, other
	stp x\one, x\other, [sp, #8 * \one]
.endm

/* Goes on in the copy of the address in that register. */
.macro go_to_copy_of register
	stp x16, x17, [sp, #-SPILL]!
	.cfi_adjust_cfa_offset SPILL
	mov x16, \register
	adrp x17, gate_return_routine
	ldr x17, [x17, :lo12:gate_return_routine]
	br x17
	.cfi_adjust_cfa_offset -SPILL
.endm

	.section .data.rel.ro, "aw"
	.globl gate_entries
	.hidden gate_entries
	.p2align 3
gate_entries:

	.text

/*
 * The caller is the original instruction, whose address is in the spill. A leaf function still needs
 * its own x30, so that address takes the column of a register that no unwinder needs.
 */
routine gate_entry
	.globl gate_system_call_entry
	.hidden gate_system_call_entry
gate_system_call_entry:
	.cfi_return_column x16
	.cfi_def_cfa_offset SPILL
	.cfi_offset x30, -16
	.cfi_offset x16, -8
	entry gate_exit
	entry gate_stale
	entry gate_miss
	entry gate_test
	entry gate_before_system_call
	entry gate_after_system_call

/* Calls the function in x1. Vectors are always saved, since any system call clears SVE's. */
call_with_frame:
	.cfi_adjust_cfa_offset FRAME
	each_pair save_pair
	mrs x0, nzcv
	stp x30, x0, [sp, #RETURN_ADDRESS]
	.cfi_rel_offset x19, 8 * 19
	mov x19, sp
	.cfi_def_cfa_register x19
	adrp x0, gate_keeps_sve
	ldrb w0, [x0, :lo12:gate_keeps_sve]
	cbnz w0, 1f
	sub sp, sp, #32 * 16
	.irp n, VECTORS
	str q\n, [sp, #16 * \n]
	.endr
	b 2f
1:	addvl sp, sp, #-3
	.irp n, PREDICATES
	str p\n, [sp, #\n, mul vl]
	.endr
	rdffr p0.b
	str p0, [sp, #16, mul vl]
	addvl sp, sp, #-32
	.irp n, VECTORS
	str z\n, [sp, #\n, mul vl]
	.endr
2:	mrs x0, fpsr
	mov x2, sp
	stp x0, x2, [x19, #FLOAT_STATUS]

	mov x0, x19
	blr x1

	adrp x0, gate_keeps_sve
	ldrb w0, [x0, :lo12:gate_keeps_sve]
	cbnz w0, 1f
	.irp n, VECTORS
	ldr q\n, [sp, #16 * \n]
	.endr
	b 2f
1:	.irp n, VECTORS
	ldr z\n, [sp, #\n, mul vl]
	.endr
	addvl x0, x19, #-3
	ldr p0, [x0, #16, mul vl]
	wrffr p0.b
	.irp n, PREDICATES
	ldr p\n, [x0, #\n, mul vl]
	.endr
2:	stp xzr, xzr, [sp], #16
	cmp sp, x19
	b.ne 2b
	.cfi_def_cfa_register sp
	ldr x0, [sp, #FLOAT_STATUS]
	msr fpsr, x0
	ldr x0, [sp, #RETURN_ADDRESS + 8]
	msr nzcv, x0
	each_pair take_pair
	take_pair 0, 1
	ldr x17, [sp, #RETURN_ADDRESS]
	add sp, sp, #FRAME
	.cfi_adjust_cfa_offset -FRAME
	ldr x30, [sp, #16]
	ret x17
end_routine gate_entry

/* The function is in x16. */
routine gate_call_native
	stp x29, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_rel_offset x30, 8
	blr x16
	.globl gate_native_return
	.hidden gate_native_return
gate_native_return:
	ldp x29, x30, [sp], #16
	.cfi_adjust_cfa_offset -16
	.cfi_restore x30
	go_to_copy_of x30
end_routine gate_call_native

/* Returns to the copy of its caller. */
routine access_enter
	adrp x17, gate_return_routine
	ldr x17, [x17, :lo12:gate_return_routine]
	cbz x17, 1f
	go_to_copy_of x30
1:	ret
end_routine access_enter

/* It is never copied, and so returns to its caller's original. */
routine access_leave
	ret
end_routine access_leave

/* Leaves no frame of its own, so that the handler sees the stack that the kernel made. */
routine gate_signal_entry
	stp x0, x1, [sp, #-32]!
	.cfi_adjust_cfa_offset 32
	stp x2, x30, [sp, #16]
	.cfi_rel_offset x30, 24
	bl gate_before_handler
	mov x16, x0
	ldp x2, x30, [sp, #16]
	ldp x0, x1, [sp], #32
	.cfi_adjust_cfa_offset -32
	.cfi_restore x30
	cbz x16, 1f
	go_to_copy_of x16
1:	ret
end_routine gate_signal_entry

routine gate_vector_length
	rdvl x0, #1
	ret
end_routine gate_vector_length

	.bss
	.globl gate_return_routine, gate_keeps_sve
	.hidden gate_return_routine, gate_keeps_sve
	.p2align 3
gate_return_routine:
	.zero 8
gate_keeps_sve:
	.zero 1

	.section .note.GNU-stack, "", %progbits

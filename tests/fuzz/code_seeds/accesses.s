# The first byte of each seed is copier_fuzz.c's options.
	.byte 0x04
	mov (%rdi), %rax
	adc %rax, 8(%rsi,%rcx,4)
	mov %al, 0x7fffffff(%rbp)
	movups (%r13), %xmm0
	mov %fs:40, %rdx
	rep movsb
	repne scasb
	vpmaskmovd %ymm0, %ymm1, (%rax)
	vpgatherdd %ymm2, (%rax,%ymm1,4), %ymm0
	vmovdqu8 (%rax), %zmm0{%k1}
	add 16(%rip), %eax
	mulx 0x7ffff000(%rip), %rax, %rcx
	push 0x7ffff000(%rip)
	ret

	.byte 0x41
1:	mov %edi, 2f + 1(%rip)
2:	mov $0, %eax
	dec %ecx
	jnz 1b
	call *%rax
	int3
	ret

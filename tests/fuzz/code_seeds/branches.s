	.byte 0x28
1:	cmp (%rdi), %eax
	jb 1b
	loop 1b
	jrcxz 2f
	xbegin 2f
	call 2f
	setc (%rdi)
	call *8(%rsp)
	call *0x7ffff000(%rip)
	syscall
	jmp *(%rax,%rcx,8)
2:	ret $16
	jmp *16(%rip)
	ud2

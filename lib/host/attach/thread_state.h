/* The registers of a thread that we have stopped with ptrace. Each processor has a file for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	CALL_ARGUMENTS = 6,
	MAX_SIGNAL_FRAME = 32 << 10
};

enum thread_activity {
	THREAD_COMPUTES,
	THREAD_LEAVES_CALL, /* a system call has just returned */
	THREAD_WAITS        /* in a system call, which it will make again */
};

struct thread_call {
	long number; /* or -1 */
	uint64_t arguments[CALL_ARGUMENTS];
	uint64_t sp, pc;
};

struct thread_state {
	pid_t tid;
	enum thread_activity activity;
	struct thread_call call; /* only `sp` and `pc` while it computes */
	struct saved_registers *saved;
};

/* The instructions that make the system call rt_sigreturn, as the C library or the vDSO has them.
 */
extern const uint8_t signal_return_code[];
extern const size_t signal_return_code_size;

/*
 * Fills in all but `tid`. `seen` is the call that /proc showed just before the stop. A call that
 * the stop has made fail with EINTR is set to be made again. False if the state cannot be saved.
 * Either way the caller frees `saved`.
 */
bool thread_state_read(struct thread_state *state, const struct thread_call *seen);
/* At the entry of a system call. */
bool thread_read_call(pid_t tid, struct thread_call *call);

/* A signal frame in the thread's stack: rt_sigreturn with `sp` restores the state from it. */
struct signal_frame {
	uint64_t signal_return; /* the address of signal_return_code */
	uint64_t signal_mask;
	uint64_t address, sp;
	size_t size;
	_Alignas(64) uint8_t bytes[MAX_SIGNAL_FRAME];
};

/* Given the first two fields and zeroes, lays the frame out below `top`. */
void thread_state_build_frame(const struct thread_state *state, uint64_t top,
                              struct signal_frame *frame);
/* In one step: the thread will call the function, which returns into the frame. */
bool thread_state_call(const struct thread_state *state, const struct signal_frame *frame,
                       uint64_t function, const uint64_t arguments[2]);
/* At the entry of a system call: the thread will skip it, and return into the frame. */
bool thread_skip_to_frame(pid_t tid, const struct signal_frame *frame);
/*
 * For a waiting thread, in place of rt_sigreturn, which would make the kernel forget how much of a
 * timeout is left.
 */
bool thread_state_resume_wait(const struct thread_state *state);

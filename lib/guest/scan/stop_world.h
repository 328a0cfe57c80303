/* Stops the process's other threads, without ptrace, and learns where each one is. */
#pragma once

#include "shared/system/cpu.h"
#include "shared/system/pages.h"

struct thread_position {
	int tid;
	uintptr_t descriptor;   /* its pthread_t; 0 if it could not be asked */
	uintptr_t sp;           /* the lowest address in use; 0 if unknown */
	struct call_site site;  /* for a walk of its stack; zeroes if unknown */
	uintptr_t link;         /* likewise */
	uintptr_t signal_stack; /* which may be a block that only the kernel points to */
	size_t signal_stack_size;
	/* libc's frames above main. Their unused parts hold what the constructors left there. */
	struct range start_frames;
	bool on_signal_stack;
	bool may_be_in_coroutine; /* whose stack may lie inside a frame, above other live frames */
	uintptr_t registers[SAVED_WORDS];
	struct range vectors; /* where the rest of its registers lie; may be empty */
};

struct stopped_threads {
	PAGE_ARRAY(struct thread_position) threads; /* the caller first */
};

/* Runs in each thread as it is stopped. If it gives false, the thread is asked again later. */
typedef bool thread_locator(const ucontext_t *context, struct thread_position *position);

/*
 * Call with the slow lock held.
 * A system call that a thread is in goes on afterwards, as if nothing had happened.
 * False if the threads cannot be listed. Call resume_world() in either case, or end the process.
 */
bool stop_world(struct stopped_threads *world, const struct thread_position *own,
                thread_locator *locate);
void resume_world(struct stopped_threads *world);

enum stop_outcome {
	WORLD_STOPPED,
	WORLD_BUSY,   /* some thread could not be stopped now */
	WORLD_UNKNOWN /* the threads cannot be listed */
};

/* As stop_world(), which in the end does without a thread that keeps refusing. This never does. */
enum stop_outcome try_stop_world(struct stopped_threads *world, const struct thread_position *own,
                                 thread_locator *locate);
/* The handler of STOP_TO_SNAPSHOT. It runs with all signals blocked. */
void stop_world_listen(void (*handler)(const ucontext_t *context));

/* glibc takes the signal back as the first thread is created. Call this soon after. */
void stop_world_keep_listening(void);

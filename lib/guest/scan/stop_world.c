#include "guest/scan/stop_world.h"

#include "guest/scan/interruption.h"
#include "guest/scan/proc.h"
#include "shared/base/compiler.h"
#include "shared/system/raw_signal.h"
#include "shared/system/signal_deferral.h"
#include "shared/system/slow_lock.h"
#include "shared/system/stop_signal.h"

#include <errno.h>
#include <string.h>

enum {
	ROUND_MICROSECONDS = 500,
	/* A thread that sleeps with the signal blocked for this long is not going to answer. */
	ROUNDS_FOR_BLOCKED = 40,
	ROUNDS_FOR_ALL = 10000,
	/*
	 * A sleeping thread that keeps declining to stop is waiting for a lock that a stopped
	 * thread holds.
	 */
	MAX_SLEEPING_REFUSALS = 20,
	STOP_ATTEMPTS = 20,
	STATUS_TEXT_SIZE = 4096,
	SYSCALL_TEXT_SIZE = 256
};

/* Lives on the stopped thread's stack. */
struct stop_answer {
	struct thread_position position;
	struct stop_answer *next;
};

struct task {
	int tid;
	int listed; /* its number in /proc, which may belong to an outer pid namespace */
	bool settled;
};

static _Atomic(struct stop_answer *) answers;
static _Atomic uint32_t answer_count, stopping, sleeping_refusals;
static thread_locator *locate_thread;
static struct raw_action glibc_action;
static void (*on_request)(const ucontext_t *context);
static bool may_give_up, gave_up;
static PAGE_ARRAY(struct task) tasks;

static void wait_for_resume(const struct interruption *interruption)
{
	uint32_t stop = stopping;
	struct stop_answer answer;

	if (stop % 2 == 0)
		return;
	if (!locate_thread(interruption->context, &answer.position)) {
		sleeping_refusals += interruption->was_asleep;
		return;
	}
	answer.next = answers;

	while (!atomic_compare_exchange_weak(&answers, &answer.next, &answer))
		;
	answer_count++;
	kernel_wake(&answer_count);
	/*
	 * With a time limit, this could replace the deadline that the kernel keeps for the thread.
	 */
	while (stopping == stop)
		kernel_call(SYS_futex, &stopping, FUTEX_WAIT, stop);
}

static void on_stop_signal(int number, siginfo_t *info, void *context)
{
	int purpose = info->si_code == SI_QUEUE ? info->si_errno & ~STOP_CALL_MASK : 0;

	if (signal_is_deferred(info, context))
		return;
	if (purpose != STOP_TO_WAIT && purpose != STOP_TO_SNAPSHOT) {
		if (glibc_action.flags & SA_SIGINFO)
			glibc_action.handler(number, info, context);
		return;
	}
	struct interruption interruption = interruption_of(info, context);

	if (purpose == STOP_TO_WAIT)
		wait_for_resume(&interruption);
	else if (on_request)
		on_request(interruption.context);
	interruption_undo(&interruption);
}

static void take_signal(void)
{
	struct raw_action earlier =
		raw_signal_take(STOP_SIGNAL, on_stop_signal, SA_RESTART | SA_ONSTACK, UINT64_MAX);

	if (earlier.handler != on_stop_signal)
		glibc_action = earlier;
}

void stop_world_listen(void (*handler)(const ucontext_t *context))
{
	on_request = handler;
	take_signal();
}

void stop_world_keep_listening(void)
{
	static bool had_threads;

	if (had_threads || !on_request || !glibc_has_had_threads())
		return;
	had_threads = true;
	take_signal();
}

static bool ask(int tid, int listed)
{
	char call[SYSCALL_TEXT_SIZE];

	proc_read_task(listed, "syscall", call, sizeof call);
	return stop_signal_send(kernel_call(SYS_getpid), tid, STOP_TO_WAIT, call) != -ESRCH;
}

static struct task *task_with(int tid)
{
	for (size_t i = 0; i < tasks.count; i++)
		if (tasks.items[i].tid == tid)
			return &tasks.items[i];
	return NULL;
}

/* The last of the numbers that a task has in the nested namespaces; 0 if it has only one. */
static int inner_tid(const char *status)
{
	const char *at = strstr(status, "\nNSpid:\t");
	int tid = 0;

	for (at = at ? strpbrk(at + sizeof "\nNSpid:", "\t\n") : NULL; at && *at++ == '\t';)
		tid = (int)proc_number(&at, 10);
	return tid;
}

static bool ask_if_new(int listed, void *context)
{
	const bool *is_nested = context;
	char status[STATUS_TEXT_SIZE];
	int tid = listed;

	if (*is_nested)
		tid = proc_read_task(listed, "status", status, sizeof status) ? inner_tid(status)
		                                                              : 0;
	if (!tid || task_with(tid))
		return true;
	/* Each time anew: glibc puts its own handler there as the first thread is created. */
	if (tasks.count == 1)
		take_signal();
	return page_array_push(&tasks, (struct task){ tid, listed, !ask(tid, listed) });
}

static bool settle(struct stopped_threads *world, struct task *task,
                   const struct thread_position *position)
{
	task->settled = true;
	return page_array_push(&world->threads, *position);
}

/* The kernel shows the stack pointer of a thread that sleeps in a system call. */
static bool position_in_syscall(int tid, struct thread_position *position)
{
	char text[SYSCALL_TEXT_SIZE];
	struct system_call call;

	if (!proc_read_task(tid, "syscall", text, sizeof text) || !system_call_parse(text, &call))
		return false;
	memcpy(position->registers, call.arguments, sizeof call.arguments);
	position->sp = call.sp ? call.sp - RED_ZONE : 0;
	return true;
}

static bool poll_task(struct stopped_threads *world, struct task *task, int round)
{
	struct thread_position position = { .tid = task->tid };
	char status[STATUS_TEXT_SIZE];

	if (!proc_read_task(task->listed, "status", status, sizeof status) ||
	    strstr(status, "\nState:\tZ") || strstr(status, "\nState:\tX")) {
		task->settled = true;
		return true;
	}
	bool pending = stop_signal_is_in(status, "\nSigPnd:\t");
	bool blocked = stop_signal_is_in(status, "\nSigBlk:\t");

	gave_up = may_give_up && (sleeping_refusals >= MAX_SLEEPING_REFUSALS ||
	                          (round >= ROUNDS_FOR_ALL && !pending));
	if (gave_up)
		return false;
	if (round >= ROUNDS_FOR_ALL || (round >= ROUNDS_FOR_BLOCKED && pending && blocked &&
	                                position_in_syscall(task->listed, &position)))
		return settle(world, task, &position);
	if (!pending && !blocked)
		ask(task->tid, task->listed);
	return true;
}

static bool take_answers(struct stopped_threads *world)
{
	for (struct stop_answer *answer = atomic_exchange(&answers, NULL); answer;
	     answer = answer->next) {
		struct task *task = task_with(answer->position.tid);

		if (task && !settle(world, task, &answer->position))
			return false;
	}
	return true;
}

static bool wait_for_answers(struct stopped_threads *world)
{
	size_t first_open = 0;

	for (int round = 0;;) {
		uint32_t count = answer_count;

		if (!take_answers(world))
			return false;
		while (first_open < tasks.count && tasks.items[first_open].settled)
			first_open++;
		if (first_open == tasks.count)
			return true;
		kernel_wait(&answer_count, count, ROUND_MICROSECONDS);
		if (answer_count != count)
			continue;
		round++;
		for (size_t i = first_open; i < tasks.count; i++)
			if (!tasks.items[i].settled && !poll_task(world, &tasks.items[i], round))
				return false;
	}
}

static bool stop_all(struct stopped_threads *world, const struct thread_position *own,
                     thread_locator *locate)
{
	char status[STATUS_TEXT_SIZE] = "";
	size_t known;

	invariant(slow_lock_is_held());
	*world = (struct stopped_threads){ 0 };
	locate_thread = locate;
	answers = NULL;
	tasks.count = 0;
	sleeping_refusals = 0;
	gave_up = false;
	stopping++;
	if (!page_array_push(&tasks, (struct task){ own->tid, 0, true }) ||
	    !page_array_push(&world->threads, *own))
		return false;
	proc_read_task(0, "status", status, sizeof status);
	if (strstr(status, "\nThreads:\t1\n"))
		return true;
	bool is_nested = inner_tid(status);

	/* A thread may start another before it stops. */
	do {
		known = tasks.count;
		if (!proc_each_number(PROC_TASK_LIST, ask_if_new, &is_nested) ||
		    !wait_for_answers(world))
			return false;
	} while (tasks.count > known);
	return true;
}

enum stop_outcome try_stop_world(struct stopped_threads *world, const struct thread_position *own,
                                 thread_locator *locate)
{
	may_give_up = true;
	if (stop_all(world, own, locate))
		return WORLD_STOPPED;
	return gave_up ? WORLD_BUSY : WORLD_UNKNOWN;
}

bool stop_world(struct stopped_threads *world, const struct thread_position *own,
                thread_locator *locate)
{
	for (int attempt = 0; attempt < STOP_ATTEMPTS; attempt++) {
		enum stop_outcome outcome = try_stop_world(world, own, locate);

		if (outcome != WORLD_BUSY)
			return outcome == WORLD_STOPPED;
		bool is_deadlock = sleeping_refusals >= MAX_SLEEPING_REFUSALS;

		resume_world(world);
		if (!is_deadlock)
			break;
		kernel_wait(&answer_count, answer_count, ROUND_MICROSECONDS);
	}
	may_give_up = false;
	return stop_all(world, own, locate);
}

/* The handler stays: a thread that had the signal blocked may yet receive it. */
void resume_world(struct stopped_threads *world)
{
	stopping++;
	kernel_wake(&stopping);
	pages_unmap(world->threads.items);
}

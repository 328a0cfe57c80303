#include "scan/world.h"

#include "scan/proc.h"
#include "scan/raw_signal.h"

#include <errno.h>
#include <string.h>

enum {
	/* glibc's own, for setuid: it lets no program block it. */
	STOP_SIGNAL = __SIGRTMIN + 1,
	STOP_MARK = 0x48545354,
	ROUND_MICROSECONDS = 500,
	/* A thread that sleeps with the signal blocked for this long is not going to answer. */
	ROUNDS_FOR_BLOCKED = 40,
	ROUNDS_FOR_ALL = 10000,
	SYSCALL_FIELDS = 7 /* six arguments, then the stack pointer */
};

/* Lives on the stopped thread's stack. */
struct answer {
	struct thread_position position;
	struct answer *next;
};

struct task {
	int tid;
	bool settled;
};

static _Atomic(struct answer *) answers;
static _Atomic uint32_t answer_count, stopping;
static bool (*may_stop_here)(void);
static struct raw_action glibc_action;
static bool signal_is_taken;
static PAGE_ARRAY(struct task) tasks;

struct thread_position position_at_signal(const ucontext_t *context)
{
	uintptr_t sp = cpu_interrupted(context).sp;
	struct thread_position position = {
		.tid = (int)kernel_call(SYS_gettid),
		.descriptor = cpu_thread_pointer(),
		.sp = sp - RED_ZONE,
		.on_signal_stack =
			sp - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size,
	};

	cpu_saved_words(context, position.registers);
	return position;
}

static void on_stop_signal(int number, siginfo_t *info, void *context)
{
	if (info->si_code != SI_QUEUE || info->si_value.sival_int != STOP_MARK) {
		if (glibc_action.flags & SA_SIGINFO)
			glibc_action.handler(number, info, context);
		return;
	}
	uint32_t stop = stopping;

	if (stop % 2 == 0 || !may_stop_here())
		return;
	struct answer answer = { position_at_signal(context), answers };

	while (!atomic_compare_exchange_weak(&answers, &answer.next, &answer))
		;
	answer_count++;
	kernel_wake(&answer_count);
	while (stopping == stop)
		kernel_wait(&stopping, stop, 1000000);
}

static bool ask(int tid)
{
	siginfo_t info = { .si_signo = STOP_SIGNAL, .si_code = SI_QUEUE };

	info.si_value.sival_int = STOP_MARK;
	return kernel_call(SYS_rt_tgsigqueueinfo, kernel_call(SYS_getpid), tid, STOP_SIGNAL,
	                   &info) != -ESRCH;
}

static struct task *task_with(int tid)
{
	for (size_t i = 0; i < tasks.count; i++)
		if (tasks.items[i].tid == tid)
			return &tasks.items[i];
	return NULL;
}

static bool ask_if_new(int tid, void *context)
{
	(void)context;
	if (task_with(tid))
		return true;
	if (!signal_is_taken)
		glibc_action = raw_signal_take(STOP_SIGNAL, on_stop_signal, SA_RESTART | SA_ONSTACK,
		                               UINT64_MAX);
	signal_is_taken = true;
	return page_array_push(&tasks, (struct task){ tid, !ask(tid) });
}

static bool settle(struct world *world, struct task *task, const struct thread_position *position)
{
	task->settled = true;
	return page_array_push(&world->threads, *position);
}

/* The kernel shows the stack pointer of a thread that sleeps in a system call. */
static bool position_in_syscall(int tid, struct thread_position *position)
{
	char text[256];
	const char *at = text;

	if (!proc_read_task(tid, "syscall", text, sizeof text) || text[0] < '0' || text[0] > '9')
		return false;
	for (int i = 0; i < SYSCALL_FIELDS && (at = strchr(at, ' ')); i++) {
		at++;
		position->registers[i] = proc_number(&at, 16);
	}
	uintptr_t sp = position->registers[SYSCALL_FIELDS - 1];

	position->sp = sp ? sp - RED_ZONE : 0;
	return true;
}

static bool status_has_signal(const char *status, const char *label)
{
	const char *at = strstr(status, label);

	if (!at)
		return false;
	at += strlen(label);
	return proc_number(&at, 16) & SIGNAL_BIT(STOP_SIGNAL);
}

static bool chase(struct world *world, struct task *task, int round)
{
	struct thread_position position = { .tid = task->tid };
	char status[4096];

	if (!proc_read_task(task->tid, "status", status, sizeof status) ||
	    strstr(status, "\nState:\tZ") || strstr(status, "\nState:\tX")) {
		task->settled = true;
		return true;
	}
	bool pending = status_has_signal(status, "\nSigPnd:\t");
	bool blocked = status_has_signal(status, "\nSigBlk:\t");

	if (round >= ROUNDS_FOR_ALL || (round >= ROUNDS_FOR_BLOCKED && pending && blocked &&
	                                position_in_syscall(task->tid, &position)))
		return settle(world, task, &position);
	if (!pending && !blocked)
		ask(task->tid);
	return true;
}

static bool take_answers(struct world *world)
{
	for (struct answer *answer = atomic_exchange(&answers, NULL); answer;
	     answer = answer->next) {
		struct task *task = task_with(answer->position.tid);

		if (task && !settle(world, task, &answer->position))
			return false;
	}
	return true;
}

static bool wait_for_answers(struct world *world)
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
			if (!tasks.items[i].settled && !chase(world, &tasks.items[i], round))
				return false;
	}
}

bool world_stop(struct world *world, const struct thread_position *own, bool (*may_stop)(void))
{
	size_t known;

	*world = (struct world){ 0 };
	may_stop_here = may_stop;
	answers = NULL;
	tasks.count = 0;
	stopping++;
	if (!page_array_push(&tasks, (struct task){ own->tid, true }) ||
	    !page_array_push(&world->threads, *own))
		return false;
	/* A thread may start another before it stops. */
	do {
		known = tasks.count;
		if (!proc_each_task(ask_if_new, NULL) || !wait_for_answers(world))
			return false;
	} while (tasks.count > known);
	return true;
}

/* The handler stays: a thread that had the signal blocked may yet receive it. */
void world_resume(struct world *world)
{
	stopping++;
	kernel_wake(&stopping);
	pages_unmap(world->threads.items);
}

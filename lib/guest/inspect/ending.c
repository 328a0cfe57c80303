#include "guest/inspect/ending.h"

#include "guest/access/access.h"
#include "guest/core/announce.h"
#include "guest/core/errors.h"
#include "guest/core/mismatch.h"
#include "guest/core/observer.h"
#include "guest/core/process.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/core/suite_log.h"
#include "guest/inspect/leaks.h"
#include "guest/inspect/lsan_settings.h"
#include "guest/inspect/standalone.h"
#include "guest/scan/proc.h"
#include "shared/system/glibc.h"
#include "shared/system/raw_signal.h"
#include "shared/system/slow_lock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	EXITS_AT_ONCE = 8,
	ENDING_STACK_BYTES = 128 << 10,
	ROOM_FOR_SCAN = 8 << 20
};

struct ending {
	struct thread_position position;
	struct end_message end;
	const siginfo_t *crash; /* or NULL */
	struct call_site crash_site;
};

/*
 * The kernel gives no true address for a pointer outside the address space, so the registers are
 * searched for one made of fill bytes. The runtime leaves its own patterns in scratch registers,
 * that of guards most often, so that is believed last.
 */
static uintptr_t crash_address(const struct ending *ending)
{
	const siginfo_t *info = ending->crash;
	const uint8_t fills[] = { FREED_BYTE, settings.options.fill, GUARD_BYTE };

	for (size_t i = 0;
	     settings.is_debug && cpu_fault_hides_address(info) && i < COUNT_OF(fills); i++)
		for (size_t word = 0; fills[i] && word < SAVED_INTEGERS; word++)
			if (pointer_fill(ending->position.registers[word]) == fills[i])
				return ending->position.registers[word];
	return info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
}

static uint32_t crash_stack(struct thread *thread, const struct ending *ending)
{
	const siginfo_t *info = ending->crash;
	struct call_site site = ending->crash_site;

	if ((info->si_signo == SIGSEGV || info->si_signo == SIGBUS) &&
	    (uintptr_t)info->si_addr == site.pc)
		site = cpu_site_of_bad_jump(site, ending->position.link);
	else
		site.pc++;
	return unwind_instruction(thread->unwinder, site, ending->position.link).stack;
}

static void report_crash(struct thread *thread, const struct ending *ending)
{
	struct heap_error error = { .kind = ERROR_CRASH,
		                    .moment = MOMENT_CRASH,
		                    .signal = (uint8_t)ending->crash->si_signo,
		                    .address = crash_address(ending),
		                    .detected_stack = crash_stack(thread, ending) };

	errors_report(&error);
}

static uint64_t status_bytes(const char *status, const char *label)
{
	const char *at = strstr(status, label);

	if (!at)
		return 0;
	at += strcspn(at, "0123456789");
	return proc_number(&at, 10) << 10;
}

/* Before the scan, whose memory is of no interest. A build's many helpers are spared this. */
static void log_resident_size(struct log *log)
{
	char status[4096];

	if (!announce_may_be_gated() || !proc_read_task(0, "status", status, sizeof status))
		return;
	struct resident_message message = { status_bytes(status, "\nVmRSS:"),
		                            status_bytes(status, "\nVmHWM:") };

	log_message(log, MESSAGE_RESIDENT, &message, sizeof message, NULL);
	if (message.bytes >= RESIDENT_BYTES_WORTH_PARTS)
		log_sync(log);
}

static void finish(void *argument)
{
	struct ending *ending = argument;
	struct thread *thread = thread_current();
	bool was_aborting = errors_are_aborting();
	struct stopped_threads world;

	errors_postpone_abort();
	if (ending->crash && !was_aborting)
		report_crash(thread, ending);
	bool stopped = leaks_stop_world(&world, &ending->position);

	if (ending->crash && ending->crash->si_signo == SIGSEGV && stopped && settings.is_debug)
		mismatch_check_crash(ending->position.registers, crash_stack(thread, ending));
	announce_modules(thread->log);
	/* The recorder opens their files during the scan. Once we are gone, they may be deleted. */
	uint32_t announced = log_notify(thread->log);

	log_resident_size(thread->log);
	coverage_log(thread->log);
	if (settings.is_debug)
		leaks_check_guards(ending->crash ? MOMENT_CRASH : MOMENT_EXIT);
	if (!ending->crash)
		leaks_scan(thread, stopped ? &world : NULL, 0);
	if (errors_are_aborting() && !ending->end.by_signal)
		ending->end = (struct end_message){ .status = SIGABRT, .by_signal = true };
	ending->end.page_guarded = heap_page_guarded();
	log_message(thread->log, MESSAGE_END, &ending->end, sizeof ending->end, NULL);
	log_notify(thread->log);
	log_await(thread->log, announced);
}

/* Under a limit on its address space, a program may have left us nothing but freed blocks. */
static void make_room(struct thread *thread)
{
	void *room = kernel_map(ROOM_FOR_SCAN, PROT_NONE);

	if (room)
		kernel_call(SYS_munmap, room, ROOM_FOR_SCAN);
	else
		heap_unmap_unused(thread->cache);
}

/* The lock is never released: a second thread that ends waits here until it is stopped. */
static void end_process(struct ending *ending)
{
	static bool has_ended;
	struct thread *thread = thread_enter();

	if (!thread)
		return;
	if (settings.is_debug && !ending->crash)
		make_room(thread);
	slow_lock();
	if (has_ended)
		return;
	has_ended = true;
	char *stack = pages_map(ENDING_STACK_BYTES);

	if (stack)
		cpu_call_on_stack(stack + ENDING_STACK_BYTES, finish, ending);
}

/* A child of vfork leaves that to its parent, whose heap it is. */
void ending_before_exec(void)
{
	if (!settings.is_debug || !process_is_current() || !announce_may_be_gated())
		return;
	struct thread *thread = thread_enter();
	struct error_list found = { 0 };

	if (!thread)
		return;
	/* The check recovers from its own faults, behind the back of the copied code. */
	access_leave();
	slow_lock();
	errors_collect(&found);
	leaks_check_guards(MOMENT_EXIT);
	errors_collect(NULL);
	slow_unlock();
	access_enter();
	errors_deliver_all(&found, true);
	thread_leave(thread);
}

void ending_by_signal(const siginfo_t *info, const ucontext_t *context, bool is_crash)
{
	struct ending ending = { position_at_signal(context),
		                 { .status = info->si_signo, .by_signal = true },
		                 is_crash ? info : NULL,
		                 cpu_interrupted(context) };

	suite_log_fatal_signal(info, is_crash);
	if (!is_crash)
		lsan_settings_read();
	end_process(&ending);
}

static _Noreturn void die_by_abort(void)
{
	raw_signal_take(SIGABRT, NULL, 0, 0);
	kernel_signal_mask(SIG_UNBLOCK, SIGNAL_BIT(SIGABRT));
	for (;;)
		kernel_raise(SIGABRT);
}

void ending_by_exit(uintptr_t function, int status)
{
	struct ending ending = { .end.status = status & 0xFF };

	if (recording.session && process_is_current()) {
		access_leave();
		position_after(function, &ending.position);
		lsan_settings_read();
		end_process(&ending);
	}
	if (ending.end.by_signal)
		die_by_abort();
	for (;;)
		kernel_call(SYS_exit_group, status);
}

/*
 * When several threads call exit, each takes the next exit handler, and one that finds none left
 * goes on to end the process. The lock of the streams holds it up, once one thread has come this
 * far; the handler is registered several times, for the threads that are preempted on the way.
 * Without that lock, too, a stream that another thread closes meanwhile would lose its buffer.
 */
static void end_recording(int status, void *argument)
{
	if (process_is_current())
		glibc_lock_streams();
	else
		on_exit(end_recording, argument); /* A child of vfork uses up its parent's. */
	/* All that exit has left to do. It must come first: a stopped thread may hold a stream. */
	fcloseall();
	ending_by_exit((uintptr_t)exit, status);
}

/* glibc calls these as it does the handlers of __cxa_atexit, with the status. */
static void after_quick_handlers(void *argument, int status)
{
	(void)argument;
	ending_by_exit((uintptr_t)quick_exit, status);
}

static void at_exit(int status, void *argument)
{
	(void)status;
	(void)argument;
	if (observer->exit)
		observer->exit();
	if (!recording.session)
		standalone_exit();
}

/* Registered before any other handler, these run after them all, and after the destructors. */
void ending_start(void)
{
	for (int i = 0; recording.session && i < EXITS_AT_ONCE; i++)
		on_exit(end_recording, NULL);
	on_exit(at_exit, NULL);
	if (recording.session)
		at_quick_exit((void (*)(void))after_quick_handlers);
}

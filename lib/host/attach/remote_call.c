#include "host/attach/remote_call.h"

#include "host/attach/refusal.h"
#include "host/attach/safe_point.h"
#include "host/util/hash.h"
#include "host/util/id_map.h"
#include "host/util/proc_text.h"
#include "shared/system/kernel.h"

#include <glob.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_NS UINT64_C(10000000000)

enum {
	POLL_NS = 200000,
	LOADER_PATIENCE_NS = 200000000,
	RETRY_US = 1000,
	STACK_ALIGNMENT = 16,
	SYSCALL_STOP = SIGTRAP | 0x80,
	INTERRUPT_STOP = SIGTRAP | PTRACE_EVENT_STOP << 8
};

enum attempt {
	ATTEMPT_UNSAFE, /* another thread, or another moment, may do */
	ATTEMPT_DONE,
	ATTEMPT_FAILED
};

struct caller {
	struct target *target;
	const struct remote_call *call;
	struct failure *failure;
	struct id_map
		unsafe_waits;  /* hashes of what /proc said of threads that wait in such places */
	uint64_t loader_lock;  /* its address, once a thread has met it; else 0 */
	uint64_t interrupt_ns; /* when to interrupt the system call under way, or 0 */
	bool has_failed;
};

static void fail(struct caller *caller, const char *reason)
{
	caller->has_failed = !refusal_set(caller->target->pid, reason, caller->failure);
}

/* The signal and the event of the thread's next stop; 0 if it has ended, or takes too long. */
static int await_stop(struct caller *caller, pid_t tid)
{
	uint64_t deadline = kernel_nanoseconds() + PATIENCE_NS;
	sigset_t child_signal;
	int status;
	pid_t found;

	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	while (!(found = waitpid(tid, &status, __WALL | WNOHANG))) {
		if (kernel_nanoseconds() > deadline) {
			fail(caller, "one of its threads did not answer within 10 seconds");
			return 0;
		}
		if (caller->interrupt_ns && kernel_nanoseconds() >= caller->interrupt_ns) {
			ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
			caller->interrupt_ns = 0;
		}
		if (sigtimedwait(&child_signal, NULL, &(struct timespec){ 0, POLL_NS }) < 0 &&
		    caller->call->while_waiting)
			caller->call->while_waiting(caller->call->context);
	}
	return found > 0 && WIFSTOPPED(status) ? status >> 8 : 0;
}

/* The signal that a thread has stopped for, and must be given when it goes on; or 0. */
static long signal_of(int stop)
{
	return stop < NSIG ? stop : 0;
}

static bool run_until(struct caller *caller, pid_t tid, int wanted)
{
	int request = wanted == SYSCALL_STOP ? PTRACE_SYSCALL : PTRACE_CONT;
	int stop = 0;

	do {
		if (wanted == INTERRUPT_STOP)
			ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
		if (ptrace(request, tid, 0L, signal_of(stop)) != 0)
			return false;
		stop = await_stop(caller, tid);
		/* In a process that someone has stopped, an interrupt bears that signal. */
	} while (stop && stop != wanted && !(wanted == INTERRUPT_STOP && stop >> 8));
	return stop;
}

static bool set_signal_mask(pid_t tid, uint64_t mask)
{
	return ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask) == 0;
}

static bool waits_for_loader(const struct caller *caller, const struct thread_call *call)
{
	return call->number == SYS_futex && (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
	       range_holds(caller->target->loader_state, call->arguments[0]);
}

/*
 * Leaves the thread at the entry of a system call. If the function's first act is a long wait for
 * the loader's lock, it is given up: the holder may be in a constructor that waits for this thread.
 */
static enum attempt run_function(struct caller *caller, pid_t tid, const struct signal_frame *frame)
{
	uint64_t give_up_ns = kernel_nanoseconds() + LOADER_PATIENCE_NS;
	bool has_only_waited = true;
	struct thread_call call;

	while (run_until(caller, tid, SYSCALL_STOP) && thread_read_call(tid, &call)) {
		if (call.number == SYS_rt_sigreturn && call.sp == frame->sp)
			return ATTEMPT_DONE;
		has_only_waited &= waits_for_loader(caller, &call);
		if (has_only_waited && kernel_nanoseconds() >= give_up_ns) {
			caller->loader_lock = call.arguments[0];
			return ATTEMPT_UNSAFE;
		}
		caller->interrupt_ns = has_only_waited ? give_up_ns : 0;
		bool has_returned = run_until(caller, tid, SYSCALL_STOP);

		caller->interrupt_ns = 0;
		if (!has_returned)
			break;
	}
	return ATTEMPT_FAILED;
}

static void send_back(struct caller *caller, const struct thread_state *state,
                      const struct signal_frame *frame)
{
	if (thread_skip_to_frame(state->tid, frame) && state->activity == THREAD_WAITS &&
	    run_until(caller, state->tid, INTERRUPT_STOP) &&
	    set_signal_mask(state->tid, frame->signal_mask))
		thread_state_resume_wait(state);
}

static bool write_memory(const struct target *target, uint64_t address, const void *bytes,
                         size_t size)
{
	return pwrite(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static enum attempt call_in_thread(struct caller *caller, const struct thread_state *state)
{
	const struct target *target = caller->target;
	const struct remote_call *call = caller->call;
	struct signal_frame frame = { .signal_return = target->signal_return };
	uint64_t data = ROUND_DOWN(state->call.sp - RED_ZONE - call->size, STACK_ALIGNMENT);

	if (ptrace(PTRACE_GETSIGMASK, state->tid, sizeof frame.signal_mask, &frame.signal_mask) !=
	    0)
		return ATTEMPT_UNSAFE;
	thread_state_build_frame(state, data, &frame);
	if (!write_memory(target, data, call->data, call->size) ||
	    !write_memory(target, frame.address, frame.bytes, frame.size) ||
	    !thread_state_call(state, &frame, call->function,
	                       (const uint64_t[]){ data, call->second_argument }))
		return ATTEMPT_UNSAFE;
	/* A handler must not meet the loader at work, and its signal must end the thread's wait. */
	set_signal_mask(state->tid, frame.signal_mask | ~CRASH_SIGNALS);
	enum attempt attempt = run_function(caller, state->tid, &frame);

	if (attempt == ATTEMPT_FAILED)
		return attempt;
	if (pread(target->memory, call->data, call->size, (off_t)data) < 0)
		attempt = ATTEMPT_FAILED;
	send_back(caller, state, &frame);
	return attempt;
}

/* "NUMBER ARGUMENT... SP PC" for a thread that waits in a system call. */
static struct thread_call parse_call(char *text)
{
	struct thread_call call = { .number = -1 };

	if (*text < '0' || *text > '9')
		return call;
	call.number = strtol(text, &text, 10);
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		call.arguments[i] = strtoull(text, &text, 16);
	call.sp = strtoull(text, &text, 16);
	call.pc = strtoull(text, &text, 16);
	return call;
}

static enum attempt try_stopped_thread(struct caller *caller, pid_t tid,
                                       const struct thread_call *seen, uint64_t seen_hash)
{
	struct thread_state state = { .tid = tid };
	enum attempt attempt = ATTEMPT_UNSAFE;

	if (thread_state_read(&state, seen) && is_at_safe_point(caller->target, &state))
		attempt = call_in_thread(caller, &state);
	else if (seen->number >= 0 && state.activity == THREAD_WAITS && seen->sp == state.call.sp)
		*id_map_slot(&caller->unsafe_waits, seen_hash) = true;
	free(state.saved);
	return attempt;
}

/* One that cannot be interrupted would hold us up. */
static bool can_stop(const char *task)
{
	char *status = proc_text("%s/status", task);
	char state = *proc_status_field(status, "State");

	free(status);
	return state == 'R' || state == 'S';
}

/* If we died in a call that is about to wait for that lock, nobody would give the call up. */
static bool loader_is_locked(const struct caller *caller)
{
	uint32_t word = 0;

	return caller->loader_lock &&
	       pread(caller->target->memory, &word, sizeof word, (off_t)caller->loader_lock) > 0 &&
	       word;
}

static enum attempt try_thread(struct caller *caller, const char *task)
{
	pid_t tid = (pid_t)strtol(lbasename(task), NULL, 10);

	if (loader_is_locked(caller) || !can_stop(task))
		return ATTEMPT_UNSAFE;
	char *text = proc_text("%s/syscall", task);
	struct thread_call seen = parse_call(text);
	uint64_t seen_hash = hash_number(hash_text(0, text), (uint64_t)tid);

	free(text);
	/* Each stop would start the timeout of some calls anew. */
	if (id_map_find(&caller->unsafe_waits, seen_hash))
		return ATTEMPT_UNSAFE;
	if (ptrace(PTRACE_SEIZE, tid, 0L, (long)PTRACE_O_TRACESYSGOOD) != 0) {
		int error = errno;

		/* A thread that is ending is refused too. */
		if (error != ESRCH && (tid == caller->target->pid || error != EPERM))
			caller->has_failed = !refusal_explain_denial(caller->target->pid, error,
			                                             caller->failure);
		return ATTEMPT_UNSAFE;
	}
	ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
	int stop = await_stop(caller, tid);
	enum attempt attempt = stop == INTERRUPT_STOP && target_is_unchanged(caller->target)
	                               ? try_stopped_thread(caller, tid, &seen, seen_hash)
	                               : ATTEMPT_UNSAFE;

	ptrace(PTRACE_DETACH, tid, 0L, signal_of(stop));
	return attempt;
}

static bool try_each_thread(struct caller *caller)
{
	char *pattern = xasprintf("/proc/%d/task/*", caller->target->pid);
	enum attempt attempt = ATTEMPT_UNSAFE;
	glob_t tasks = { 0 };

	glob(pattern, GLOB_NOSORT, NULL, &tasks);
	for (size_t i = 0; i < tasks.gl_pathc && attempt == ATTEMPT_UNSAFE && !caller->has_failed;
	     i++)
		attempt = try_thread(caller, tasks.gl_pathv[i]);
	globfree(&tasks);
	free(pattern);
	if (attempt != ATTEMPT_DONE && !caller->has_failed &&
	    (attempt == ATTEMPT_FAILED || !target_is_unchanged(caller->target)))
		fail(caller, "it has ended, or has become another program");
	return attempt == ATTEMPT_DONE;
}

bool remote_call_make(struct target *target, const struct remote_call *call,
                      struct failure *failure)
{
	struct caller caller = { .target = target, .call = call, .failure = failure };
	uint64_t deadline = kernel_nanoseconds() + PATIENCE_NS;
	uint64_t mask = kernel_signal_mask(SIG_BLOCK, SIGNAL_BIT(SIGCHLD));

	while (!caller.has_failed && !try_each_thread(&caller) && !caller.has_failed) {
		if (call->is_cancelled && call->is_cancelled())
			fail(&caller, "interrupted while waiting for a safe moment");
		else if (kernel_nanoseconds() > deadline)
			fail(&caller,
			     "for 10 seconds each of its threads was inside the allocator, the "
			     "loader, a signal handler or a coroutine; try again, or start it "
			     "under heaptrace record");
		usleep(RETRY_US);
	}
	kernel_signal_mask(SIG_SETMASK, mask);
	id_map_free(&caller.unsafe_waits);
	return !caller.has_failed;
}

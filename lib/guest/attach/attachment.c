#include "guest/attach/attachment.h"

#include "guest/core/calls.h"
#include "guest/core/process.h"
#include "guest/core/settings.h"
#include "shared/system/slow_lock.h"

_Atomic uint32_t attachment_under_way;

/* The thread that forked has brought its context along, from a process that was recorded. */
static void drop_inherited_context(void)
{
	if (own_thread && own_thread->tid != kernel_call(SYS_gettid))
		own_thread = idle_thread = NULL;
}

bool attachment_join_thread(uint32_t attachment)
{
	if (call_is_allocators_own() || !process_is_current())
		return false;
	if (!log_recorder_listens()) {
		atomic_compare_exchange_strong(&attachment_under_way, &attachment, 0);
		return false;
	}
	drop_inherited_context();
	struct thread *thread = thread_enter();

	if (!thread)
		return false;
	thread_reopen_log(thread);
	thread_leave(thread);
	return true;
}

/* At the earlier one's address: a thread that is still in a hook may be about to read that. */
static bool take_session(struct session *session)
{
	if (!recording.session)
		recording.session = session;
	else if (kernel_call(SYS_mremap, session, sizeof *session, sizeof *session,
	                     MREMAP_MAYMOVE | MREMAP_FIXED, recording.session) < 0)
		return false;
	recording.attachments++;
	return true;
}

static bool begin_first(struct session *session)
{
	thread_forget_all();
	if (!take_session(session) || !thread_start())
		return false;
	struct thread *thread = thread_enter();

	/* A child of fork has inherited the numbers of frames and stacks. */
	unwind_repeat();
	thread_leave(thread);
	return thread->log->ring;
}

static bool begin_again(struct session *session)
{
	drop_inherited_context();
	struct thread *thread = thread_enter();
	bool has_begun = thread && take_session(session);

	if (has_begun) {
		thread_begin_again(thread);
		unwind_repeat();
	}
	if (thread)
		thread_leave(thread);
	return has_begun && thread->log->ring;
}

static enum attach_outcome attach(const char *session_value)
{
	bool has_been_attached = settings.is_active && process_is_current();

	if (has_been_attached && log_recorder_listens())
		return ATTACH_BUSY;
	struct session *session = recording_map_session(session_value);

	if (!session)
		return ATTACH_NO_SESSION;
	attachment_under_way = 0;
	if (!(has_been_attached ? begin_again(session) : begin_first(session)))
		return ATTACH_NO_MEMORY;
	attachment_under_way = recording.attachments;
	return ATTACH_DONE;
}

static int attach_while_modules_stay(struct dl_phdr_info *module, size_t size, void *argument)
{
	struct attach_request *request = argument;

	(void)module;
	(void)size;
	slow_lock();
	request->outcome = attach(request->session_value);
	slow_unlock();
	return true;
}

void heaptrace_attach(struct attach_request *request)
{
	int saved_errno = errno;

	/* No module is unloaded while this runs. */
	dl_iterate_phdr(attach_while_modules_stay, request);
	errno = saved_errno;
}

static void before_fork(void)
{
	slow_lock();
	slow_lock_begin_fork();
}

static void after_fork_in_parent(void)
{
	slow_lock_end_fork();
	slow_unlock();
}

/* A child is not recorded, but can be attached to in its turn. */
static void after_fork_in_child(void)
{
	attachment_under_way = 0;
	slow_lock_after_fork();
	slow_unlock();
}

void attachment_start(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

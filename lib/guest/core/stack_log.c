#include "guest/core/stack_log.h"

#include "guest/core/announce.h"
#include "guest/core/source_lines.h"
#include "guest/scan/stop_world.h"

static void on_module(uint32_t id, const struct unwind_module *module)
{
	if (module->map)
		announce_module(thread_current()->log, id, module->map);
}

static void on_frame(uint32_t id, const struct unwind_frame *frame)
{
	if (frame->module == UNWIND_LABEL) {
		const struct source_line *source = (const struct source_line *)frame->address;
		struct place_message message = { id, source->line };

		log_message(thread_current()->log, MESSAGE_PLACE, &message, sizeof message,
		            source->file);
		return;
	}
	/* The first pthread_create, even one inside libc, allocates from frames that are new. */
	stop_world_keep_listening();
	log_write(thread_current()->log, log_entry(LOG_TAG(LOG_FRAME, 0, 0), 0,
	                                           LOG_VALUE(frame->address), id, frame->module));
}

static void on_stack(uint32_t id, const struct unwind_stack *stack)
{
	log_write(thread_current()->log,
	          log_entry(LOG_TAG(LOG_STACK, 0, 0), stack->caller, stack->frame, 0, id));
}

const struct unwind_listener stack_log_listener = { on_module, on_frame, on_stack };

void stack_log_loader_frees(struct thread *thread, const void *memory)
{
	/* The file may be deleted or rebuilt next, so the recorder must have opened it by now. */
	if (unwind_loader_frees(memory))
		log_sync(thread->log);
}

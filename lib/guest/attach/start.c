/* Starts the runtime in libheaptrace-attach.so, which the recorder has had dlopen load. */
#include "guest/hooks/start.h"

#include "guest/attach/attachment.h"
#include "guest/attach/interpose.h"
#include "guest/core/policy.h"
#include "guest/core/process.h"
#include "guest/core/settings.h"
#include "guest/core/stack_log.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "guest/loader/next.h"
#include "guest/loader/originals.h"

/* No hook of this library can be reached before its constructor has run. */
void runtime_start(void)
{
}

__attribute__((constructor)) static void start_attached(void)
{
	static char *no_arguments[] = { NULL, NULL };

	settings.is_attached = true;
	process_start(no_arguments);
	linking_survey();
	linking.own_malloc = NULL;
	next_start(dynamic_first_module());
	originals.mmap = dynamic_find_anywhere("mmap");
	originals.mremap = dynamic_find_anywhere("mremap");
	originals.munmap = dynamic_find_anywhere("munmap");
	unwind_start(&stack_log_listener);
	policy_start();
	if (!rules_start())
		return;
	attachment_start();
	interpose_all();
}

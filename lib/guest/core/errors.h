/* Where heap errors go. */
#pragma once

#include "shared/base/vocabulary.h"
#include "shared/system/pages.h"

#include <stdbool.h>

/* The heap's handler. Call it inside the runtime. */
void errors_report(const struct heap_error *error);
/* Logs or prints the error now, and may abort. False if a hook of the program's has handled it. */
bool errors_deliver(const struct heap_error *error, bool may_abort);
/* The same for an error that has been logged already. */
bool errors_repeat(const struct heap_error *error, bool may_abort);

struct error_list {
	PAGE_ARRAY(struct heap_error) errors;
};

/* Until it is called with NULL, this thread's errors go into the list instead. */
void errors_collect(struct error_list *list);
/* Delivers them, and frees the list. False if hooks of the program's have handled them all. */
bool errors_deliver_all(struct error_list *list, bool may_abort);

/* Whether the process is aborting because of an error, which is then no crash. */
bool errors_are_aborting(void);
/* From now on an error that should abort is only noted, so that a check or a scan can finish. */
void errors_postpone_abort(void);
/* Ends that, in a process that goes on. True if the caller should now abort. */
bool errors_allow_abort(void);

bool is_stack_or_static(const void *pointer);

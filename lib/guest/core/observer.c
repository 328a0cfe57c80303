#include "guest/core/observer.h"

#include "shared/system/slow_lock.h"

static const struct observer nobody;

const struct observer *_Atomic observer = &nobody;

void observer_install(const struct observer *functions)
{
	invariant(slow_lock_is_held());
	observer = functions;
}

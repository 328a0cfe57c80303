#include "guest/api/api.h"
#include "guest/core/suite_log.h"
#include "guest/hooks/start.h"

int heaptrace_mark(const char *name)
{
	runtime_start();
	suite_log_test(FRAMEWORK_NONE, name);
	return 0;
}

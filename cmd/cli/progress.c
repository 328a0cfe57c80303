#include "cli/progress.h"

#include "shared/system/kernel.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum {
	FIRST_DELAY_MS = 500,
	INTERVAL_MS = 100,
	BAR_WIDTH = 24
};

static uint64_t due_ms;
static bool shown;

void progress_show(const char *activity, uint64_t done, uint64_t total)
{
	uint64_t now_ms = kernel_nanoseconds() / 1000000;

	if (!due_ms)
		due_ms = isatty(STDERR_FILENO) ? now_ms + FIRST_DELAY_MS : UINT64_MAX;
	if (now_ms < due_ms)
		return;
	double share = done < total ? (double)done / (double)total : 1;

	fprintf(stderr, "\r%s [%-*.*s] %.0f%%\033[K", activity, BAR_WIDTH, (int)(share * BAR_WIDTH),
	        "########################", share * 100);
	due_ms = now_ms + INTERVAL_MS;
	shown = true;
}

void progress_clear(void)
{
	if (shown)
		fputs("\r\033[K", stderr);
	shown = false;
}

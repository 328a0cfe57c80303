/*
 * A correct program leaves the C library holding locale, time zone, environment, loader error
 * and stdio memory.
 */
#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int main(void)
{
	time_t epoch = 0;
	FILE *log = fopen("/dev/null", "w");

	if (!log)
		return 2;
	setlocale(LC_ALL, "C.UTF-8");
	setenv("TZ", "AAA3", 1);
	setenv("TZ", "BBB-2", 1);
	fprintf(log, "%d %s\n", localtime(&epoch)->tm_hour, strerror(54321));
	if (!dlopen("/dev/null/missing.so", RTLD_NOW))
		fputs(dlerror(), log);
	return 0; /* the stream stays open: exit flushes it */
}

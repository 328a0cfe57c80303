/* Parts of libc that read or write the program's blocks with code of their own. */
#include "excess.h"

#include <dirent.h>
#include <pthread.h>
#include <time.h>

STEP(printf_of_freed)
{
	char *name = strdup("name");

	AROUND_FREE(name, printf("%.4s\n", name)); /* finds read-after-free */
}

STEP(printf_of_unterminated)
{
	char *name = memcpy(malloc(4), "name", 4);

	printf("%.*s\n", 4 + excess, name); /* finds overflow */
	free(name);
}

STEP(sprintf_to_short)
{
	char *digits = malloc(4);

	sprintf(digits, "%d", 999 + excess); /* finds overflow */
	free(digits);
}

STEP(sscanf_to_freed)
{
	int *number = malloc(sizeof *number);

	AROUND_FREE(number, sscanf("12", "%d", number)); /* finds write-after-free */
}

STEP(atoi_of_unterminated)
{
	char *digits = memcpy(malloc(3), excess ? "123" : "12", 3);

	printf("%d\n", atoi(digits)); /* finds overflow */
	free(digits);
}

STEP(gmtime_to_short)
{
	struct tm *parts = malloc(sizeof *parts - excess);

	gmtime_r(&(time_t){ 0 }, parts); /* finds overflow */
	free(parts);
}

STEP(freed_mutex)
{
	pthread_mutex_t *mutex = calloc(1, sizeof(pthread_mutex_t));

	AROUND_FREE(mutex, pthread_mutex_trylock(mutex)); /* finds read-after-free */
}

STEP(closed_file)
{
	FILE *file = fopen("/dev/null", "r");

	if (excess)
		fclose(file);
	(fileno)(file); /* finds read-after-free */
	if (!excess)
		fclose(file);
}

STEP(closed_folder)
{
	DIR *folder = opendir(".");

	if (excess)
		closedir(folder);
	dirfd(folder); /* finds read-after-free */
	if (!excess)
		closedir(folder);
}

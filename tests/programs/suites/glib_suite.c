/* A test whose subprocess aborts. GLib's own header needs flags that lint does not have. */
#include <stdlib.h>

void g_test_init(int *argc, char ***argv, ...);
void g_test_add_func(const char *path, void (*test)(void));
int g_test_run(void);
int g_test_subprocess(void);
void g_test_trap_subprocess(const char *path, unsigned long timeout, int flags);
int g_test_trap_has_passed(void);

static void aborts(void)
{
	if (g_test_subprocess())
		abort();
	g_test_trap_subprocess(NULL, 0, 0);
	if (g_test_trap_has_passed())
		exit(1);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/aborts", aborts);
	return g_test_run();
}

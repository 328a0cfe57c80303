/* Excuses three leaks in LeakSanitizer's three ways. Only the last, of 40 bytes, counts. */
#include <stdlib.h>

__attribute__((weak)) void __lsan_ignore_object(const void *block);
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
const char *__lsan_default_suppressions(void);

static void *volatile last;

const char *__lsan_default_suppressions(void)
{
	return "# known\nleak:known_leak\n";
}

static void known_leak(void)
{
	last = malloc(30);
}

int main(void)
{
	last = malloc(10);
	__lsan_ignore_object(last);
	__lsan_disable();
	last = malloc(20);
	__lsan_enable();
	known_leak();
	last = malloc(40);
	last = NULL;
	return 0;
}

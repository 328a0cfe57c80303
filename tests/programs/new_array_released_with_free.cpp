/* An array from new[] is handed to code that releases it with free. */
#include <cstdlib>

static void (*volatile release)(void *) = std::free;

int main()
{
	char *bytes = new char[36](); /* SITE */

	release(bytes);
	return 0;
}

/* Each kind of heap error once, and a leak; a second thread frees what the first allocated. */
#include <cstdlib>
#include <cstring>
#include <thread>

static volatile char sink;

int main()
{
	char on_stack[16];
	char *shared = static_cast<char *>(malloc(100));
	std::thread([shared] { free(realloc(shared, 200)); }).join();

	char *overflowed = static_cast<char *>(malloc(40));
	memset(overflowed, 'x', 43);
	free(overflowed);

	char *underflowed = static_cast<char *>(malloc(40));
	underflowed[-1] = 'x';
	free(underflowed);

	/* NOLINTBEGIN(clang-analyzer-*) */
	char *stale = static_cast<char *>(malloc(40));
	free(stale);
	sink = stale[4];
	stale[20] = 'x';

	char *twice = static_cast<char *>(malloc(40));
	free(twice);
	free(twice);

	char *advanced = static_cast<char *>(malloc(40));
	free(advanced + 3);
	free(on_stack);
	free(new int[4]);
	/* NOLINTEND(clang-analyzer-*) */
	return 0;
}

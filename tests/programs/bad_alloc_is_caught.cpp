/*
 * An impossible new must call the new-handler and then throw, and the program catches it along
 * with ordinary exceptions.
 */
#include <new>
#include <stdexcept>
#include <string>

static volatile std::size_t huge = std::size_t(1) << 62;
static void *volatile sink;
static int handler_calls;

__attribute__((noinline)) static void descend(int depth)
{
	std::string note(64, 'a');

	if (depth == 0)
		throw std::runtime_error(note);
	if (depth > 0)
		descend(depth - 1);
}

int main()
{
	for (int i = 0; i < 50; i++) {
		try {
			descend(i % 6);
		} catch (const std::runtime_error &) {
		}
	}
	std::set_new_handler([] {
		handler_calls++;
		std::set_new_handler(nullptr);
	});
	try {
		sink = ::operator new(huge);
	} catch (const std::bad_alloc &) {
		return handler_calls == 1 && !::operator new(huge, std::nothrow) ? 0 : 2;
	}
	return 3;
}

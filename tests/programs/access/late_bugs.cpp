/* Bugs in code that has long run without fault, so that a sample of blocks would miss them. */
#include "excess.h"

#include <string>
#include <vector>

STEP(last_of_many_rounds)
{
	for (int left = 3000; left >= 0; left--) {
		auto *row = static_cast<volatile char *>(calloc(16, 1));
		bool is_early = excess && !left;

		free(is_early ? const_cast<char *>(row) : nullptr);
		CHECK(*row != 1); /* finds read-after-free */
		free(is_early ? nullptr : const_cast<char *>(row));
	}
}

struct numbers {
	long *items = nullptr;
	size_t count = 0, room = 0;

	__attribute__((noinline)) void append(const long &value)
	{
		if (count == room) {
			long *bigger = new long[room = room ? 2 * room : 4];

			std::copy(items, items + count, bigger);
			delete[] items;
			items = bigger;
		}
		items[count++] = value; /* finds read-after-free */
	}
};

STEP(appends_own_element_as_it_grows)
{
	std::vector<std::string> words(5000, std::string(40, 'w'));
	numbers list;

	for (long i = 0; i < 20; i++)
		list.append(excess && i >= 16 ? list.items[i - 1] : i);
	delete[] list.items;
}

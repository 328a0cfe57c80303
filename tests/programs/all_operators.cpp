/* Pairs all 20 operators, fails each kind of new with and without a handler, and loses 40 bytes. */
#include "situation.h"

#include <cstdint>
#include <new>

static const std::align_val_t wide{ 512 };
static volatile std::size_t huge = std::size_t(1) << 60;
static int handled;

#ifdef REPLACES_NEW
void *operator new(std::size_t size)
{
	void *block = malloc(size); /* WRAPPER */

	return block ? block : throw std::bad_alloc();
}

void operator delete(void *block) noexcept
{
	free(block);
}
#endif

static void *aligned(void *block)
{
	CHECK(block && reinterpret_cast<std::uintptr_t>(block) % 512 == 0);
	return block;
}

static void pair_all()
{
	operator delete(operator new(0));
	operator delete[](operator new[](8));
	operator delete(operator new(8), 8);
	operator delete[](operator new[](8), 8);
	operator delete(operator new(8, std::nothrow), std::nothrow);
	operator delete[](operator new[](8, std::nothrow), std::nothrow);
	operator delete(aligned(operator new(8, wide)), wide);
	operator delete[](aligned(operator new[](8, wide)), wide);
	operator delete(aligned(operator new(8, wide)), 8, wide);
	operator delete[](aligned(operator new[](8, wide)), 8, wide);
	operator delete(aligned(operator new(8, wide, std::nothrow)), wide, std::nothrow);
	operator delete[](aligned(operator new[](8, wide, std::nothrow)), wide, std::nothrow);
}

struct Destructible {
	~Destructible()
	{
		handled = 0;
	}
};

static Destructible *volatile kept_empty_array;

static void fail_all()
{
	CHECK(!operator new(huge, std::nothrow) && !operator new[](huge, wide, std::nothrow));
	try {
		CHECK(!operator new[](huge, wide) && false);
	} catch (const std::bad_alloc &) {
		printf("handled: %d\n", handled != 0);
	}
}

int main()
{
	pair_all();
	kept_empty_array = new Destructible[0];
	fail_all();
	std::set_new_handler([] {
		if (++handled % 3 == 0)
			throw std::bad_alloc();
	});
	fail_all();
	memset(new char[40], 'n', 40); /* SITE */
	scrub();
	return 0;
}

/*
 * Plain, array, aligned and nothrow forms of new are paired correctly, except for one over-
 * aligned object that leaks.
 */
#include "scrub.h"

#include <cstdint>
#include <cstdlib>
#include <new>

struct alignas(256) Wide {
	char bytes[256];
};
struct Counted {
	static inline int live;
	Counted()
	{
		live++;
	}
	~Counted()
	{
		live--;
	}
};

__attribute__((noinline)) static bool misaligned(const void *p)
{
	return reinterpret_cast<std::uintptr_t>(p) % alignof(Wide) != 0;
}

__attribute__((noinline)) static bool leak()
{
	return misaligned(new Wide()); /* SITE */
}

int main()
{
	Wide *volatile one = new (std::nothrow) Wide;
	Wide *volatile many = new Wide[3];
	Counted *volatile array = new Counted[5];
	Counted *volatile single = new (std::nothrow) Counted;
	bool bad = misaligned(one) || misaligned(many);

	delete one;
	delete[] many;
	delete[] array;
	delete single;
	::operator delete(::operator new(77), 77);
	one = many = nullptr;
	bad |= leak();
	scrub();
	return bad || Counted::live;
}

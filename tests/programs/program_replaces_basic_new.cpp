/*
 * A program replaces only the basic new and delete and relies on the array, sized and nothrow
 * forms forwarding to them.
 */
#include <cstdlib>
#include <new>

static volatile int news, deletes;

__attribute__((noinline)) void *operator new(std::size_t n)
{
	news = news + 1;
	if (void *p = std::malloc(n ? n : 1))
		return p;
	throw std::bad_alloc();
}

__attribute__((noinline)) void operator delete(void *p) noexcept
{
	deletes = deletes + 1;
	std::free(p);
}

int main()
{
	int news_before = news;
	int deletes_before = deletes;

	::operator delete(::operator new(24, std::nothrow));
	::operator delete(::operator new(32), 32);
	::operator delete[](::operator new[](40));
	return news - news_before == 3 && deletes - deletes_before == 3 ? 0 : 2;
}

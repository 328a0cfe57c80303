// Each deletes an object as something that it is not, except the first.
#include "situation.h"

#include <new>

struct first_base {
	long id;
};

struct second_base {
	long weight;
};

template <size_t size> struct derived : first_base, second_base {
	char bytes[size];
};

struct alignas(64) aligned {
	char bytes[64];
};

struct with_destructor {
	volatile long value[3];
	~with_destructor()
	{
		value[1] = 0; /* SITE */
	}
};

template <typename type> static type *hide(type *pointer)
{
	type *volatile hidden = pointer;

	return hidden;
}

static void correct()
{
	delete hide(new derived<5000>);
	delete hide(new (std::nothrow) aligned);
	delete[] hide(new aligned[3]);
	delete[] hide(new (std::nothrow) with_destructor[3]);
	delete[] hide(new with_destructor[0]);
	operator delete (hide(operator new(0)), size_t{ 0 });
	operator delete (hide(operator new (8, std::align_val_t{ 8 })), std::align_val_t{ 8 });
	try {
		hide(new char[1UL << 60]);
		CHECK(false);
	} catch (const std::bad_alloc &error) {
		puts(error.what());
	}
}

static void through_base()
{
	delete hide<first_base>(new derived<8>); /* SITE */
}

static void big_through_base()
{
	delete hide<first_base>(new derived<100000>); /* SITE */
}

static void through_second_base()
{
	delete hide<second_base>(new derived<8>); /* SITE */
}

static void without_alignment()
{
	operator delete(hide(new aligned)); /* SITE */
}

static void with_alignment()
{
	operator delete[](hide(new char[64]), std::align_val_t{ 64 }); /* SITE */
}

static void array_as_object()
{
	delete hide(new int[4]); /* SITE */
}

static void object_by_free()
{
	free(hide(new int)); /* SITE */
}

static void object_as_array()
{
	delete[] hide(new with_destructor); /* SITE */
}

SITUATIONS(SITUATION(correct), SITUATION(through_base), SITUATION(big_through_base),
           SITUATION(through_second_base), SITUATION(without_alignment), SITUATION(with_alignment),
           SITUATION(array_as_object), SITUATION(object_by_free), SITUATION(object_as_array))

// One stack through each kind of C++ function that GCC leaves without a linkage name.
#include "print_stack.h"

namespace shop
{
namespace
{
struct Shelf {
	int fill(int count) const;
	int width;
};

int Shelf::fill(int count) const
{
	return print_stack(count) + width;
}
} // namespace

static int restock(int count)
{
	auto each = [count](int width) {
		Shelf shelf{ width };
		return shelf.fill(count) + 1;
	};
	return each(3) + 1;
}

template <typename T> struct Store {
	template <typename U> T open(U count)
	{
		return restock(count) + 1;
	}
};
} // namespace shop

int main(int argc, char **)
{
	return shop::Store<long>().open(argc) == 0;
}

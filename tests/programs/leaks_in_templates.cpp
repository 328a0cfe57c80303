// Leaks from a template in an unnamed namespace, from a lambda and through the standard library.
#include <vector>

static void *volatile last;

namespace
{
template <typename Item> struct Shelf {
	static void stock(int count)
	{
		last = new Item[count];
	}
};
} // namespace

int main(int argc, char ** /*argv*/)
{
	auto make_list = [](int count) { last = new std::vector<long>(count); };

	Shelf<int>::stock(argc);
	make_list(argc);
	last = nullptr;
	return 0;
}

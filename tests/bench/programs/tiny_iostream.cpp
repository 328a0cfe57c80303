/* As tiny_leak.c, but a tool must also see the C++ library load and start. */
#include <iostream>

static int *volatile block;

int main()
{
	block = new int[12];
	block = nullptr;
	std::cout << "hello, " << 42 << '\n';
	return 0;
}

// Allocates only through the standard library's templates.
#include <map>
#include <vector>

static std::vector<long> numbers;
static std::map<int, int> squares;

static void add_number(int number)
{
	numbers.push_back(number);
}

static void add_square(int number)
{
	squares[number] = number * number;
}

int main()
{
	for (int number = 0; number < 50000; number++) {
		add_number(number);
		add_square(number);
	}
}

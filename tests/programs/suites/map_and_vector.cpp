// Loses a map with all that it holds, and reads a string that push_back has moved.
#include <map>
#include <string>
#include <vector>

using table = std::map<std::string, std::vector<std::string>>;

static void lose()
{
	(*new table)[std::string(40, 'k')].emplace_back(40, 'v');
}

int main()
{
	lose();
	std::vector<std::string> names{ "one" };
	const char *first = names[0].data();

	names.push_back(std::string("two"));
	return *(const volatile char *)first == 7;
}

/* Builds, prints and parses documents with nlohmann's JSON library: many small C++ objects. */
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

int main()
{
	std::size_t total = 0;

	for (int round = 0; round < 40; round++) {
		nlohmann::json orders;

		for (int i = 0; i < 3000; i++)
			orders.push_back(
				{ { "customer", "customer number " + std::to_string(i * round) },
			          { "price", i / 8.0 },
			          { "items", { i, round, i % 97 } } });
		total += nlohmann::json::parse(orders.dump()).dump(1).size();
	}
	std::cout << total << '\n';
	return 0;
}

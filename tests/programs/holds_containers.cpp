// Standard containers as members of a global, still full as the program ends.
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace shop
{

struct Order {
	std::vector<char> lines;
};

struct Indexed {
	std::map<int, std::string> names;
};

struct Store : Indexed {
	struct {
		std::unordered_map<int, std::shared_ptr<Order>> open;
		std::list<int> closed;
	} orders;
};

Store store;

static void add_name(int id)
{
	store.names.emplace(id, std::string(200, 'x'));
}

static void fill(Order &order)
{
	order.lines.resize(1000);
}

static void add_order(int id)
{
	store.orders.open[id] = std::make_shared<Order>();
	fill(*store.orders.open[id]);
	store.orders.closed.push_back(id);
}

} // namespace shop

int main()
{
	for (int id = 0; id < 500; id++) {
		shop::add_name(id);
		shop::add_order(id);
	}
	std::quick_exit(0);
}

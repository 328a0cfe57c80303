// Threads and a forked child. One worker loses a list, and the child frees twice.
#include <cstdlib>
#include <list>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static void work(bool forgets)
{
	auto *words = new std::list<std::string>(3, std::string(40, 'w'));

	if (!forgets)
		delete words;
}

int main()
{
	std::thread careful(work, false);
	std::thread careless(work, true);

	careful.join();
	careless.join();
	if (fork() == 0) {
		void *volatile buffer = std::malloc(100);

		std::free(buffer);
		std::free(buffer);
		_exit(0);
	}
	wait(nullptr);
}

/* A C++ plugin loaded with RTLD_DEEPBIND deletes the host's objects, and the host deletes its. */
#include <dlfcn.h>
#include <string>

#ifdef PLUGIN
extern "C" std::string *answer(std::string *requests)
{
	auto *reply = new std::string(requests[0] + requests[0]);

	delete[] requests;
	return reply;
}
#else
int main(int, char **argv)
{
	void *library = dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND);
	auto *answer = reinterpret_cast<std::string *(*)(std::string *)>(dlsym(library, "answer"));

	delete answer(new std::string[2]{ std::string(50, 'a') });
	return dlclose(library);
}
#endif

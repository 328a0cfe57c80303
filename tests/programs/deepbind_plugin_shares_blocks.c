/*
 * A plugin loaded with RTLD_DEEPBIND frees a block from the host and hands back one for the host
 * to free.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifdef PLUGIN
char *answer(char *request)
{
	char *reply = malloc(300);

	strcpy(reply, request);
	free(request);
	return reply;
}
#else
int main(int argc, char **argv)
{
	void *lib = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND) : NULL;
	char *reply;
	int wrong;

	if (!lib)
		return 2;
	reply = ((char *(*)(char *))dlsym(lib, "answer"))(strdup("ping"));
	wrong = strcmp(reply, "ping") != 0;
	free(reply);
	dlclose(lib);
	return wrong;
}
#endif

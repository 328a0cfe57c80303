/* Prints the value of the script on the command line, by the Duktape interpreter. */
#include <duktape.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	static char script[1 << 16];
	FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;

	if (!file)
		return 2;
	size_t length = fread(script, 1, sizeof script, file);
	duk_context *context = duk_create_heap_default();
	int failed = duk_peval_lstring(context, script, length);

	fprintf(failed ? stderr : stdout, "%s\n", duk_safe_to_string(context, -1));
	duk_destroy_heap(context);
	fclose(file);
	return failed;
}

#include "cli/big_stack.h"
#include "cli/complete.h"
#include "cli/ctest_arguments.h"
#include "commands.h"
#include "host/util/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct command *const commands[] = {
	&record_command, &report_command, &replay_command, &check_command,    &diff_command,
	&dump_command,   &import_command, &sweep_command,  &snapshot_command,
};

static void show_help(void)
{
	puts("Usage: heaptrace COMMAND [OPTION...]\n"
	     "Find leaks and heap errors in an unmodified program.\n\nCommands:");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
	puts("\nExamples:\n"
	     "  heaptrace record ./app && heaptrace report\n"
	     "  heaptrace check -- make test\n\n"
	     "'heaptrace COMMAND --help' lists a command's options. The manual: man heaptrace");
}

static int run(int argc, char **argv)
{
	if (argc < 2) {
		cli_message("no command given (see 'heaptrace --help')");
		return EXIT_USAGE;
	}
	const char *word = argv[1];

	if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
		show_help();
		return EXIT_PASS;
	}
	if (strcmp(word, "__complete") == 0) {
		complete(commands, COUNT_OF(commands), argv + 2);
		return EXIT_PASS;
	}
	if (strcmp(word, "--version") == 0) {
		puts("heaptrace " HEAPTRACE_VERSION);
		return EXIT_PASS;
	}
	char **for_check = ctest_arguments(argv + 1);

	if (for_check) {
		int status = check_command.run(&check_command, countargv(for_check), for_check);

		freeargv(for_check);
		return status;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcmp(word, commands[i]->name) == 0)
			return commands[i]->run(commands[i], argc - 1, argv + 1);
	cli_message("unknown %s '%s' (see 'heaptrace --help')", *word == '-' ? "option" : "command",
	            word);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status = run_on_big_stack(run, argc, argv);

	if (fflush(stdout) != 0 || ferror(stdout)) {
		cli_message("cannot write to standard output: %s", strerror(errno));
		return EXIT_USAGE;
	}
	return status;
}

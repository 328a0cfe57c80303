#include "commands.h"
#include "host/record/snapshot_client.h"
#include "host/util/text.h"
#include "shared/base/number.h"

/* Returns the exit status. */
static int show_answers(const struct snapshot_answers *answers)
{
	const struct snapshot_answer *taken = NULL;
	size_t taken_count = 0;

	for (size_t i = 0; i < answers->all.count; i++) {
		const struct snapshot_answer *answer = &answers->all.items[i];

		if (answer->number) {
			taken = answer;
			taken_count++;
		} else {
			cli_message("no snapshot of process %" PRIu32 ". %s", answer->pid,
			            answer->text);
		}
	}
	if (!taken)
		return EXIT_INCOMPLETE;
	char *path = text_for_terminal(taken->text);

	if (taken_count == 1)
		printf("snapshot %" PRIu32 " of process %" PRIu32 " is in %s\n", taken->number,
		       taken->pid, path);
	else
		printf("snapshot %" PRIu32 " of %zu processes is in %s\n", taken->number,
		       taken_count, path);
	free(path);
	return taken_count == answers->all.count ? EXIT_PASS : EXIT_INCOMPLETE;
}

static int run_snapshot(const struct command *command, int argc, char **argv)
{
	char **operands = cli_parse(command, &(struct cli_options){ 0 }, argc, argv);
	struct snapshot_answers answers = { 0 };
	struct failure failure;
	uint64_t pid;

	if (countargv(operands) != 1)
		cli_usage_error(command, "expected one process ID");
	if (!parse_positive(*operands, &pid) || pid > INT_MAX)
		cli_usage_error(command, "expected a process ID, not '%s'", *operands);
	if (!snapshot_request((pid_t)pid, &answers, &failure)) {
		cli_message("%s", failure.message);
		return EXIT_USAGE;
	}
	int status = show_answers(&answers);

	array_free(&answers.all);
	return status;
}

const struct command snapshot_command = {
	.name = "snapshot",
	.summary = "Make a recorded process check its heap and scan for leaks now",
	.usage = "PID",
	.examples = "  heaptrace record ./server &\n"
		    "  heaptrace snapshot $!          the recorder's pid: all its processes\n"
		    "  heaptrace report --since=1     allocated since snapshot 1, and still live\n",
	.takes_pid = true,
	.run = run_snapshot,
};

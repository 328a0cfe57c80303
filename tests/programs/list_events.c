/* A user of <heaptrace/trace.h>. */
#include <heaptrace/trace.h>

#include <inttypes.h>
#include <stdio.h>

static void print_stack(const struct heaptrace_reader *reader, uint32_t stack)
{
	struct heaptrace_frame frames[2];
	size_t count = heaptrace_reader_stack(reader, stack, frames, 2);

	for (size_t i = 0; i < count && i < 2; i++)
		printf(" %s:%" PRIu32, frames[i].function, frames[i].line);
	printf(" (%zu)\n", count);
}

int main(int argc, char **argv)
{
	char message[200];
	struct heaptrace_reader *reader =
		heaptrace_reader_open(argv[argc - 1], message, sizeof message);
	const struct heaptrace_event *event;

	if (!reader) {
		printf("refused: %s\n", message);
		return 0;
	}
	while ((event = heaptrace_reader_next(reader))) {
		printf("%" PRIu32 " kind %d request %" PRIu64 " size %" PRIu64 " %s",
		       event->process->pid, (int)event->kind, event->request, event->size,
		       event->error_kind ? event->error_kind : "-");
		print_stack(reader, event->allocation_stack);
	}
	printf("%s\n",
	       heaptrace_reader_problem(reader) ? heaptrace_reader_problem(reader) : "whole");
	heaptrace_reader_close(reader);
	return 0;
}

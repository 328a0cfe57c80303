#include "shell.h"

#include "host/json/line_parser.h"
#include "host/util/memory.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only turns a hang into a failure: no test comes near it. */
#define HANG_SECONDS "300"
#define PREAMBLE                                                                                   \
	"set -eo pipefail; PATH=$BUILD_DIR/bin:$SOURCE_DIR/tests/scripts:$PATH; exec </dev/null; "

static char *scratch;
static ARRAY(char *) texts;
static ARRAY(struct json_object *) documents;

static char *keep(char *text)
{
	array_push(&texts, text);
	return text;
}

int scratch_enter(void **state)
{
	(void)state;
	if (!getenv("SOURCE_DIR") || !getenv("BUILD_DIR"))
		fail_msg("run this through make, which sets SOURCE_DIR and BUILD_DIR");
	setenv("PROGRAMS", keep(concat(getenv("SOURCE_DIR"), "/tests/programs", NULL)), 1);
	scratch = keep(xstrdup("/tmp/heaptrace-test-XXXXXX"));
	return !mkdtemp(scratch) || chdir(scratch) != 0;
}

int scratch_leave(void **state)
{
	int status =
		chdir("/") || run("chmod -R u+rwX %s || true; rm -rf %s", scratch, scratch).status;

	(void)state;
	for (size_t i = 0; i < texts.count; i++)
		free(texts.items[i]);
	for (size_t i = 0; i < documents.count; i++)
		json_object_put(documents.items[i]);
	array_free(&texts);
	array_free(&documents);
	return status;
}

static const char *captured(int fd)
{
	struct stat info;

	assert_int_equal(fstat(fd, &info), 0);
	char *text = keep(xcalloc((size_t)info.st_size + 1, 1));

	assert_int_equal(pread(fd, text, (size_t)info.st_size, 0), info.st_size);
	close(fd);
	return text;
}

static struct outcome run_line(const char *line)
{
	char *script = keep(concat(PREAMBLE, line, NULL));
	char *argv[] = { "timeout", "-k5", HANG_SECONDS, "bash", "-c", script, NULL };
	int out = memfd_create("out", MFD_CLOEXEC);
	int err = memfd_create("err", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	pid_t child;
	int status;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
	assert_int_equal(posix_spawnp(&child, argv[0], &actions, NULL, argv, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	assert_int_equal(waitpid(child, &status, 0), child);
	return (struct outcome){ WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
		                 captured(out), captured(err) };
}

struct outcome run(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const char *line = keep(xvasprintf(format, arguments));

	va_end(arguments);
	return run_line(line);
}

struct outcome run_expecting(int status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const char *line = keep(xvasprintf(format, arguments));
	struct outcome outcome = run_line(line);

	va_end(arguments);
	if (outcome.status != status) {
		fprintf(stderr, "%.4000s\n%.4000s\n", outcome.out, outcome.err);
		fail_msg("status %d, not %d, from: %s", outcome.status, status, line);
	}
	return outcome;
}

void skip_without_access_checks(void)
{
	if (!decoder_is_built_in)
		skip();
}

void build_program(const char *source, const char *flags)
{
	run_expecting(0, "%s -g -w -fno-builtin -pthread \"$PROGRAMS/%s\" %s -o app",
	              strstr(source, ".cpp") ? "g++ -std=c++17" : "gcc -D_GNU_SOURCE", source,
	              flags);
}

void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

struct json_object *parse_json(const char *text)
{
	struct json_tokener *tokener = json_tokener_new();
	struct json_object *root = json_parse_strictly(tokener, JSON_TOKENER_VALIDATE_UTF8, text);

	json_tokener_free(tokener);
	if (!root)
		fail_msg("not JSON: %.400s", text);
	array_push(&documents, root);
	return root;
}

struct json_object *json_at(struct json_object *root, const char *pointer)
{
	struct json_object *value = NULL;

	if (json_pointer_get(root, pointer, &value) != 0) {
		fprintf(stderr, "%.4000s\n", json_object_to_json_string(root));
		fail_msg("no %s in the JSON", pointer);
	}
	return value;
}

static struct json_object *typed_at(struct json_object *root, const char *pointer, json_type type)
{
	struct json_object *value = json_at(root, pointer);

	if (!json_object_is_type(value, type))
		fail_msg("%s is %s, not of type %s", pointer, json_object_to_json_string(value),
		         json_type_to_name(type));
	return value;
}

const char *json_text(struct json_object *root, const char *pointer)
{
	return json_object_get_string(typed_at(root, pointer, json_type_string));
}

int64_t json_number(struct json_object *root, const char *pointer)
{
	return json_object_get_int64(typed_at(root, pointer, json_type_int));
}

size_t json_length(struct json_object *root, const char *pointer)
{
	return json_object_array_length(typed_at(root, pointer, json_type_array));
}

struct json_object *json_item(struct json_object *root, const char *pointer, size_t index)
{
	assert_true(index < json_length(root, pointer));
	return json_object_array_get_idx(json_at(root, pointer), index);
}

void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part)) {
		fprintf(stderr, "%.4000s\n", text);
		fail_msg("the text above lacks '%s'", part);
	}
}

void assert_one_line(const char *text, const char *part)
{
	assert_contains(text, part);
	assert_string_equal(strchrnul(text, '\n'), "\n");
}

#include "host/record/symbolizer.h"

#include "host/util/source_file.h"
#include "host/util/text_map.h"
#include "host/util/worker_thread.h"
#include "shared/base/invariant.h"

#include <pthread.h>
#include <sys/stat.h>

struct job {
	struct symbol_file *file;
	uint64_t address;
	uint32_t frame; /* 0 closes the file */
	struct timespec built;
	void (*task)(void *context); /* if it is set, only `context` counts */
	void *context;
};

struct job_list {
	ARRAY(struct job) jobs;
};

struct known_source {
	uint32_t id;
	struct source_file file;
};

struct symbolizer {
	struct trace_writer *writer;
	struct job_list gathered; /* the caller's, not yet handed over */
	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct job_list waiting;
	bool busy, stopping;
	_Atomic size_t task_count;
	ARRAY(struct known_source) sources;
	struct text_map source_numbers; /* by name, path and the module's date: index + 1 */
};

static bool is_later(struct timespec time, struct timespec other)
{
	return time.tv_sec != other.tv_sec ? time.tv_sec > other.tv_sec
	                                   : time.tv_nsec > other.tv_nsec;
}

static struct known_source *source_of(struct symbolizer *symbolizer,
                                      const struct symbol_location *location, struct timespec built)
{
	char *key = xasprintf("%s\n%s\n%lld.%ld", location->file_name, location->file_path,
	                      (long long)built.tv_sec, built.tv_nsec);
	uint32_t *number = text_map_slot(&symbolizer->source_numbers, key);

	if (!*number) {
		struct known_source source = { 0 };
		struct stat info;

		/* A file edited since the build would show the wrong lines. */
		if (stat(location->file_path, &info) == 0 && !is_later(info.st_mtim, built))
			source_file_read(&source.file, location->file_path);
		source.id = trace_add_source(
			symbolizer->writer,
			&(struct trace_source){ location->file_name, location->file_path,
		                                source.file.size, source.file.crc32 });
		array_push(&symbolizer->sources, source);
		*number = (uint32_t)symbolizer->sources.count;
	}
	free(key);
	return &symbolizer->sources.items[*number - 1];
}

static struct trace_location convert(struct symbolizer *symbolizer,
                                     const struct symbol_location *found, struct timespec built)
{
	struct trace_location location = { found->function, found->symbol, .line = found->line,
		                           .is_clone = found->is_clone };

	if (found->file_name) {
		struct known_source *source = source_of(symbolizer, found, built);

		location.source = source->id;
		location.line_hash = source_file_line_hash(&source->file, found->line);
		location.statement_hash =
			source_file_statement_hash(&source->file, found->line, found->column);
	}
	return location;
}

static void run_job(struct symbolizer *symbolizer, const struct job *job)
{
	struct symbol_location found[TRACE_MAX_INLINE_DEPTH];
	struct trace_location locations[TRACE_MAX_INLINE_DEPTH];

	if (job->task) {
		job->task(job->context);
		symbolizer->task_count--;
		return;
	}
	if (!job->frame) {
		symbol_file_close(job->file);
		return;
	}
	size_t count = symbol_file_locate(job->file, job->address, found, TRACE_MAX_INLINE_DEPTH);

	for (size_t i = 0; i < count; i++)
		locations[i] = convert(symbolizer, &found[i], job->built);
	if (count)
		trace_add_locations(symbolizer->writer, job->frame, locations, count);
	const char *problem = symbol_file_new_problem(job->file);

	if (problem)
		trace_add_debug_problem(symbolizer->writer, job->frame, problem);
}

/* Entered and left with the lock held. */
static void run_waiting(struct symbolizer *symbolizer)
{
	struct job_list taken = symbolizer->waiting;

	invariant(pthread_mutex_trylock(&symbolizer->lock) != 0);
	invariant(!symbolizer->busy);
	symbolizer->waiting = (struct job_list){ 0 };
	symbolizer->busy = true;
	pthread_mutex_unlock(&symbolizer->lock);
	for (size_t i = 0; i < taken.jobs.count; i++)
		run_job(symbolizer, &taken.jobs.items[i]);
	array_free(&taken.jobs);
	pthread_mutex_lock(&symbolizer->lock);
	symbolizer->busy = false;
	pthread_cond_broadcast(&symbolizer->changed);
}

static void *work(void *argument)
{
	struct symbolizer *symbolizer = argument;

	pthread_mutex_lock(&symbolizer->lock);
	while (!symbolizer->stopping) {
		if (symbolizer->waiting.jobs.count && !symbolizer->busy)
			run_waiting(symbolizer);
		else
			pthread_cond_wait(&symbolizer->changed, &symbolizer->lock);
	}
	pthread_mutex_unlock(&symbolizer->lock);
	return NULL;
}

struct symbolizer *symbolizer_start(struct trace_writer *writer)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);

	symbolizer->writer = writer;
	pthread_mutex_init(&symbolizer->lock, NULL);
	pthread_cond_init(&symbolizer->changed, NULL);
	symbolizer->has_thread = worker_thread_start(&symbolizer->thread, work, symbolizer);
	return symbolizer;
}

void symbolizer_add_frame(struct symbolizer *symbolizer, struct symbol_file *file,
                          struct timespec built, uint64_t address, uint32_t frame)
{
	array_push(
		&symbolizer->gathered.jobs,
		(struct job){ .file = file, .address = address, .frame = frame, .built = built });
}

void symbolizer_add_source_line(struct symbolizer *symbolizer, const char *file, uint32_t line,
                                struct timespec built, uint32_t frame)
{
	struct symbol_location found = { .file_name = file, .file_path = file, .line = line };

	symbolizer_wait(symbolizer);
	struct trace_location location = convert(symbolizer, &found, built);

	trace_add_locations(symbolizer->writer, frame, &location, 1);
}

void symbolizer_close_file(struct symbolizer *symbolizer, struct symbol_file *file)
{
	array_push(&symbolizer->gathered.jobs, (struct job){ .file = file });
}

void symbolizer_add_task(struct symbolizer *symbolizer, void (*task)(void *context), void *context)
{
	symbolizer->task_count++;
	array_push(&symbolizer->gathered.jobs, (struct job){ .task = task, .context = context });
	if (!symbolizer->has_thread)
		symbolizer_wait(symbolizer);
}

bool symbolizer_has_tasks(const struct symbolizer *symbolizer)
{
	return symbolizer->task_count;
}

void symbolizer_wake(struct symbolizer *symbolizer)
{
	if (!symbolizer->gathered.jobs.count)
		return;
	pthread_mutex_lock(&symbolizer->lock);
	for (size_t i = 0; i < symbolizer->gathered.jobs.count; i++)
		array_push(&symbolizer->waiting.jobs, symbolizer->gathered.jobs.items[i]);
	symbolizer->gathered.jobs.count = 0;
	pthread_cond_broadcast(&symbolizer->changed);
	pthread_mutex_unlock(&symbolizer->lock);
}

void symbolizer_wait(struct symbolizer *symbolizer)
{
	symbolizer_wake(symbolizer);
	pthread_mutex_lock(&symbolizer->lock);
	while (symbolizer->busy || symbolizer->waiting.jobs.count) {
		if (symbolizer->busy)
			pthread_cond_wait(&symbolizer->changed, &symbolizer->lock);
		else
			run_waiting(symbolizer);
	}
	pthread_mutex_unlock(&symbolizer->lock);
}

void symbolizer_stop(struct symbolizer *symbolizer)
{
	symbolizer_wait(symbolizer);
	pthread_mutex_lock(&symbolizer->lock);
	symbolizer->stopping = true;
	pthread_cond_broadcast(&symbolizer->changed);
	pthread_mutex_unlock(&symbolizer->lock);
	if (symbolizer->has_thread)
		pthread_join(symbolizer->thread, NULL);
	array_free(&symbolizer->gathered.jobs);
	for (size_t i = 0; i < symbolizer->sources.count; i++)
		source_file_free(&symbolizer->sources.items[i].file);
	array_free(&symbolizer->sources);
	text_map_free(&symbolizer->source_numbers);
	free(symbolizer);
}

#include "host/report/ci/repository.h"

#include "host/report/sources.h"
#include "host/stacks/site.h"

#include <unistd.h>

/* The nearest Git checkout that holds `path`, or NULL. */
static char *checkout_of(const char *path)
{
	char *folder = lrealpath(path);

	for (char *end = strchr(folder, '\0'); end; end = strrchr(folder, '/')) {
		*end = '\0';
		char *marker = concat(folder, "/.git", NULL);
		bool found = access(marker, F_OK) == 0;

		free(marker);
		if (found)
			return folder;
	}
	free(folder);
	return NULL;
}

struct repository repository_open(const char *root)
{
	char *known = root ? lrealpath(root) : checkout_of(".");

	return (struct repository){ .root = known ? known : lrealpath("."),
		                    .root_is_guess = !known };
}

void repository_close(struct repository *repository)
{
	free(repository->root);
	pool_free(&repository->names);
	id_map_free(&repository->by_path);
}

/* Built in another checkout: the longest ending of the path that names a file in this one. */
static char *path_by_ending(const char *root, const char *path)
{
	for (const char *ending = path; ending; ending = strchr(ending, '/')) {
		ending += strspn(ending, "/");
		char *here = concat(root, "/", ending, NULL);
		char *relative = access(here, F_OK) == 0
		                         ? source_path_within(&(struct frame){ .path = here }, root)
		                         : NULL;

		free(here);
		if (relative)
			return relative;
	}
	return NULL;
}

static char *find_path(const struct repository *repository, const struct frame *frame)
{
	bool exists = access(frame->path, F_OK) == 0;
	char *checkout = repository->root_is_guess && exists ? checkout_of(frame->path) : NULL;
	char *relative = source_path_within(frame, checkout ? checkout : repository->root);

	free(checkout);
	if (!relative && !exists)
		relative = path_by_ending(repository->root, frame->path);
	if (!relative && (!exists || repository->root_is_guess) && *frame->file != '/' &&
	    !strstr(frame->file, "../"))
		relative = xstrdup(frame->file);
	return relative;
}

const char *repository_path(struct repository *repository, const struct frame *frame)
{
	if (!frame->file || !frame->line || !frame->is_own)
		return NULL;
	uint64_t *known = id_map_find(&repository->by_path, (uintptr_t)frame->path);

	if (!known) {
		char *relative = find_path(repository, frame);

		known = id_map_slot(&repository->by_path, (uintptr_t)frame->path);
		*known = (uintptr_t)pool_text(&repository->names, relative);
		free(relative);
	}
	return (const char *)*known;
}

const struct frame *repository_site(struct repository *repository, const struct finding *finding)
{
	const struct stack *stacks[] = { finding_site_stack(finding),
		                         stack_past_wrappers(finding_stack(finding)),
		                         finding->first.injection.stack };

	for (size_t i = 0; i < COUNT_OF(stacks); i++)
		for (const struct stack *stack = stacks[i]; stack; stack = stack->caller)
			if (repository_path(repository, stack->frame))
				return stack->frame;
	return NULL;
}

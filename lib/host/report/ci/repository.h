/* Names source files as a code host does: relative to the repository's root. */
#pragma once

#include "host/analysis/result.h"

struct repository {
	char *root;
	bool root_is_guess; /* just the current folder, which lies in no Git checkout */
	struct stack_pool names;
	struct id_map by_path;
};

/* `root` may be NULL. */
struct repository repository_open(const char *root);
void repository_close(struct repository *repository);

/* NULL for a frame with no line, or outside the repository. Lives as long as the repository. */
const char *repository_path(struct repository *repository, const struct frame *frame);
/* finding_site(), or the nearest frame to it that lies in the repository; or NULL. */
const struct frame *repository_site(struct repository *repository, const struct finding *finding);

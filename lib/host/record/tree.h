/* The processes of a run: which there are, and which are still to come. */
#pragma once

#include "host/record/recorder.h"

/* The process with that number in the session, made if it is new. */
struct process *tree_process(struct recorder *recorder, uint32_t number);
/* Hands newly claimed rings to their processes. */
void tree_find_rings(struct recorder *recorder);

/* After MESSAGE_BEGIN, which gives the pid: starts to watch for its death. */
void tree_watch(struct recorder *recorder, struct process *process);
/* It has described itself, and enters the trace. */
void tree_start(struct recorder *recorder, struct process *process);
void tree_expect_fork(struct recorder *recorder, const struct process *parent, uint32_t number);
/* `parent` is its ID in the trace. A pid from another namespace cannot be watched. */
void tree_expect_launch(struct recorder *recorder, uint32_t parent,
                        const struct launch_message *launch, const char *path, bool can_watch);
void tree_cancel_launch(struct recorder *recorder, uint32_t pid);
/* NULL if none is expected. */
struct launch *tree_launch_of(const struct recorder *recorder, uint32_t pid);
void tree_stop_watching(int pidfd);
bool tree_same_namespace(const struct begin_message *one, const struct begin_message *other);

/* Whether no process runs, and none is about to. */
bool tree_is_empty(const struct recorder *recorder);
/* "redis-server[812], sleep[815]": those that run. The caller frees it. */
char *tree_list_running(const struct recorder *recorder);

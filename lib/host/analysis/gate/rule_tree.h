/*
 * Suppression rules merged by their common beginnings, so that a stack is matched against all at
 * once. Each edge is a pattern for one frame, and a rule is a path from a root.
 */
#pragma once

#include "host/util/pattern_index.h"

enum pattern_kind {
	PATTERN_FUNCTION,
	PATTERN_OBJECT,
	PATTERN_SOURCE,
	PATTERN_ANY_FRAMES,
	PATTERN_LSAN
};

#define BELOW_MAIN "(below main)"
/* The module of the functions that Valgrind replaces. */
#define VALGRIND_PRELOAD "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so"

/* A frame line of a Valgrind entry, or all of a LeakSanitizer rule. */
struct frame_pattern {
	enum pattern_kind kind;
	char *glob;    /* for fnmatch, but LeakSanitizer's as it was written */
	uint32_t line; /* or 0 for any */
};

/* Nodes, patterns and rules are numbered from 1. */
struct rule_node {
	uint32_t pattern, depth;
	uint32_t first_child, next_sibling;
	uint32_t first_rule;  /* of all that pass through it */
	uint32_t ending_rule; /* the first that ends here, or 0 */
};

/* Starts zeroed. */
struct rule_tree {
	ARRAY(struct rule_node) nodes;
	ARRAY(struct frame_pattern) patterns;
	struct id_map children, pattern_numbers;
	struct pattern_index index;
	uint32_t any_frames;              /* the pattern "...", or 0 */
	pattern_numbers string_functions; /* the patterns that name one */
};

/* Each `kind` of rule, a number above 0, has a root. Takes over the globs. */
void rule_tree_add(struct rule_tree *tree, uint32_t kind, const struct frame_pattern *patterns,
                   size_t count, uint32_t rule);
/* Each gives 0 if there is none. */
uint32_t rule_tree_root(const struct rule_tree *tree, uint32_t kind);
uint32_t rule_tree_child(const struct rule_tree *tree, uint32_t node, uint32_t pattern);
void rule_tree_free(struct rule_tree *tree);

/* Whether it is one of the C library's, such as memcpy, that Valgrind replaces. */
bool is_string_function(const char *name);

/* Suppression rules in LeakSanitizer's and Valgrind's formats, each with its own way to match. */
#pragma once

#include "host/analysis/gate/rule_tree.h"
#include "host/analysis/result.h"
#include "host/util/failure.h"

/* What a rule can apply to. */
enum {
	TARGET_DIRECT_LEAK = 1,
	TARGET_INDIRECT_LEAK = 2,
	TARGET_LEAK = TARGET_DIRECT_LEAK | TARGET_INDIRECT_LEAK,
	TARGET_BAD_FREE = 4,
	TARGET_BAD_ACCESS = 8
};

/* In the tree, the kind of a Valgrind entry is its targets. */
enum {
	LSAN_RULES = 16
};

struct suppression {
	char *name, *file;
	uint32_t line;
	unsigned targets;
};

/* Starts zeroed. */
struct suppressions {
	ARRAY(struct suppression) rules;
	struct rule_tree tree;
	const struct suppressions *next; /* more rules, tried after these; or NULL */
};

/* Adds the rules of a text in either format. A failure names `file` and the line. */
bool suppressions_parse(struct suppressions *suppressions, const char *text, const char *file,
                        struct failure *failure);
void suppressions_free(struct suppressions *suppressions);
/* A constructor or destructor has two symbols, C1 and C2 or D1 and D2, and tools pick either. */
void widen_constructor_pattern(char *pattern);

/* Matches the stacks of one pool. Starts zeroed but for the rules. */
struct matcher {
	const struct suppressions *suppressions; /* or NULL */
	/* What was worked out before: where a list begins among `lists`. Each ends with a 0. */
	struct id_map known;
	pattern_numbers lists;
};

void matcher_free(struct matcher *matcher);

/* A rule for one of `targets` that matches a call to the allocator, or NULL. */
const struct suppression *suppressions_match(struct matcher *matcher, unsigned targets,
                                             enum heap_call call, const struct stack *stack);
/* The same for a heap error. */
const struct suppression *suppressions_match_error(struct matcher *matcher,
                                                   const struct finding *finding);
/* Which of the targets an error is, or 0 if no rule can apply to it. */
unsigned error_target(const struct finding *finding);
/* The entry point as Valgrind names it: "malloc", "_Znwm". */
const char *call_symbol(enum heap_call call);

/* Adds to what the result says that the rule matched. */
void suppression_count(const struct suppression *rule, struct result *result, uint64_t count,
                       uint64_t bytes);
/* Makes the rules known to the result, so that it can name the unused ones. */
void suppressions_list(const struct suppressions *suppressions, struct result *result);

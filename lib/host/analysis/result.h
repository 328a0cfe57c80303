/*
 * What any number of runs showed. It needs no open trace: traces (analyse.h) and JSON reports
 * (load/read_json.h) add to it, result_judge (gate/gate.h) gives the verdict, and report/ prints
 * it.
 */
#pragma once

#include "host/analysis/coverage.h"
#include "host/analysis/name_list.h"
#include "host/analysis/profile/profile.h"
#include "host/util/memory.h"
#include "shared/base/compiler.h"
#include "shared/base/describe.h"

/* Beyond these, a result counts but does not list, so that it stays small over many files. */
enum {
	MAX_LISTED_PROCESSES = 10000,
	MAX_LISTED_GAPS = 100
};

enum novelty {
	NOVELTY_UNJUDGED, /* there is no baseline */
	NOVELTY_NEW,
	NOVELTY_GROWN,
	NOVELTY_KNOWN
};

/* The allocation that a sweep made fail. */
struct injection {
	uint64_t request; /* 0 if there is none */
	const struct stack *stack;
	const char *command; /* a shell command that repeats the run */
};

/* The first block or error of a finding. */
struct example {
	uint64_t request; /* 0 if no block is concerned */
	uint64_t address, size;
	int64_t offset;
	bool has_offset;
	bool is_read;                      /* an overflow or underflow that only read */
	uint8_t moment;                    /* enum error_moment, of an error */
	uint8_t allocated_by, released_by; /* enum heap_call */
	uint64_t length;                   /* of the damage, whose start is in `bytes` */
	uint8_t bytes[ERROR_BYTES_KEPT];
	uint8_t bytes_known;    /* the rest is masked */
	bool predates_culprits; /* from release 0.1, whose fingerprints have no culprit */
	char description[ERROR_TEXT_SIZE]; /* of an error or a hang */
	const struct stack *stack, *free_stack, *detected_stack;
	const char *command, *directory; /* of its process, the first quoted for a shell; or NULL */
	const char *rerun;               /* a shell command that checks its test alone, or NULL */
	struct injection injection;
};

enum {
	MAX_SHAPE_LINKS = 14,
	WIDEST_ACCESS = 32
};

/* What a leak's directly lost blocks, its roots, hold. A block counts for one root only. */
struct leak_shape {
	uint64_t held_count, held_bytes; /* of any finding, however many pointers away */
	uint64_t rings;                  /* roots that a block they hold points back to */
	uint64_t root;                   /* the request of the first that holds any, or 0 */
	size_t link_count;
	struct block_link {
		uint64_t from, to; /* requests */
	} links[MAX_SHAPE_LINKS];  /* the pointers nearest to that root */
};

struct finding {
	enum finding_kind kind;
	/* Never gated: it is a helper process's, or was merely live when its process was killed. */
	bool advisory;
	bool expected_death; /* it is advisory because its process was meant to die */
	struct name_list tests, labels;
	uint64_t count, bytes;
	uint64_t indirect_count, indirect_bytes; /* the part that other lost blocks hold */
	struct leak_shape shape;
	struct example first;

	/* Set by result_add_finding. */
	uint64_t id;          /* findings with equal IDs are merged */
	uint64_t fingerprint; /* survives rebuilds; several findings may share one */
	ARRAY(struct finding *) holders, held; /* other leaks, that point to it and it points to */
	uint8_t access_widths; /* of its own code's bad accesses, ORed: each is a power of two */
	bool accesses_in_libc;

	/* Set by result_judge. */
	size_t index; /* in result.findings */
	bool gated;
	enum novelty novelty;
	uint64_t known_count, known_bytes; /* the part that the baseline covers */
	/* A leak that is lost only through another of the same standing is shown under that one. */
	const struct finding *root;    /* or NULL */
	ARRAY(struct finding *) below; /* `held`, and then the others whose root it is */
};

struct summary {
	uint64_t allocations, frees, allocated_bytes;
	uint64_t peak_bytes; /* of several processes, the highest */
	uint64_t unfreed_blocks, unfreed_bytes;
	uint64_t lost_blocks, lost_bytes; /* unknown unless `scanned` */
	uint64_t suppressed_blocks, suppressed_bytes;
	uint64_t errors, page_guarded;
	struct footprint footprint; /* of several processes, the highest */
	bool scanned;
	/* Some process ended so. One that execs is not scanned, and is not blamed for what it held.
	 */
	bool ended_by_exec, ended_otherwise;
};

struct process_result {
	uint32_t pid;
	char **command; /* ended by NULL */
	enum heap_mode mode;
	enum access_checks accesses;
	int exit_status; /* 128+N for signal N; -1 if unknown, as after an exec */
	bool gated, expected_death;
	bool unrecorded; /* so its summary's zeros measure nothing */
	struct summary summary;
};

/* What a suppression rule matched. */
struct suppression_use {
	const char *name, *file;
	uint32_t line;
	uint64_t count, bytes;
};

enum verdict {
	VERDICT_PASS,
	VERDICT_FAIL,
	VERDICT_INCOMPLETE
};

enum budget_kind {
	BUDGET_LEAK_BYTES,
	BUDGET_PEAK,
	BUDGET_ALLOCATIONS,
	BUDGET_COUNT
};

struct budget {
	bool is_set;
	uint64_t limit, actual;
};

/* Starts zeroed. */
struct result {
	struct stack_pool pool;
	struct summary summary;   /* of the gated processes */
	struct coverage coverage; /* likewise */
	ARRAY(struct process_result) processes;
	uint64_t process_count; /* listed or not */
	ARRAY(struct finding *) findings;
	ARRAY(const char *) incomplete;
	ARRAY(struct suppression_use) rules;
	struct profile profile;
	const struct time_window *window; /* the caller's, to be printed too; or NULL */
	struct id_map finding_index, link_index, rule_index;

	/* Set by result_judge. */
	enum verdict verdict;
	struct budget budgets[BUDGET_COUNT];
	ARRAY(const struct baseline_entry *) fixed; /* these belong to the baseline */
};

void result_free(struct result *result);

/*
 * Adds to the equal finding, or makes a new one, which lives as long as the result. Reads the
 * fields down to `first`. Texts are copied; the stacks must be in the result's pool.
 */
struct finding *result_add_finding(struct result *result, const struct finding *finding);
/* The same for a finding whose stacks lie in other pools. */
struct finding *result_copy_finding(struct result *result, const struct finding *finding);
/* Notes that a block of one leak points to a block of another. */
void result_link(struct result *result, struct finding *holder, struct finding *held);
/* Lists a copy of the process. The summary is left to the caller. */
void result_add_process(struct result *result, const struct process_result *process);
/* A sentence on something that was not measured. */
void result_add_gap(struct result *result, const char *sentence);
/* Adds to the counts of the rule with this name, file and line. */
void result_count_suppression(struct result *result, const struct suppression_use *use);
void leak_shape_add(struct leak_shape *total, const struct leak_shape *part);
void summary_add(struct summary *total, const struct summary *part);

/* Whether there is a profile, and of all that the summary counts: JSON reports bring none. */
static inline bool result_has_profile(const struct result *result)
{
	return result->profile.is_measured &&
	       result->profile.totals[MEASURE_CALLS] + result->profile.omitted_calls ==
	               result->summary.allocations;
}

/*
 * The tree that has this weight: the profile's, or `spare` (zeroed, and the caller's to free)
 * filled with the gated processes' leaks or, for WEIGHT_LIVE, with the window if there is one.
 */
const struct call_tree *result_call_tree(const struct result *result, enum weight weight,
                                         struct call_tree *spare);

static inline bool finding_is_leak(const struct finding *finding)
{
	return kind_has_class(finding->kind, FINDING_CLASS_LEAK);
}

/* What result_add_finding merges by. */
uint64_t finding_id(const struct finding *finding);
/* The stack that identifies a finding: the allocation's, else the error's, else the injection's. */
const struct stack *finding_stack(const struct finding *finding);
/* The stack of the faulty access or call itself, or NULL if the error was noticed later. */
const struct stack *finding_culprit(const struct finding *finding);
/*
 * The function whose name is part of a heap error's fingerprint, beside the allocation's stack: the
 * user's innermost in the culprit's stack. NULL if there is none.
 */
const struct frame *finding_culprit_frame(const struct finding *finding);
/*
 * The frame to point a reader at: the culprit's, if that is in their own code, and else the site of
 * finding_stack(). NULL if there is none.
 */
const struct frame *finding_site(const struct finding *finding);
/* The stack from that frame outwards. */
const struct stack *finding_site_stack(const struct finding *finding);

const char *verdict_name(enum verdict verdict);
/* "max-peak": the option's name. */
const char *budget_name(enum budget_kind kind);

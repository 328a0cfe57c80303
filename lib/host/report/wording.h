/* The words that all formats share. Results that are not const are the caller's to free. */
#pragma once

#include "host/analysis/result.h"

/* A short text by value, for use as an argument: `bytes_phrase(size).text`. */
struct phrase {
	char text[64];
};

/* "1,234,567". */
struct phrase number_phrase(uint64_t number);
/* "1 block", "1,200 blocks". */
struct phrase count_phrase(uint64_t count, const char *noun);
/* "48 bytes", "4,144 bytes", "1.5 MiB". */
struct phrase bytes_phrase(uint64_t bytes);
/* "up to 64 KiB", "under 10 ms": the buckets of a profile. */
struct phrase size_bucket_phrase(size_t bucket);
struct phrase lifetime_phrase(size_t bucket);

/* What happened: "48 bytes lost in 1 block". */
char *describe_finding(const struct finding *finding);
/* "Parser.Empty; Parser.Long; and more"; NULL if there is none. */
char *describe_names(const struct name_list *list);
/* "1 root holds 6 more lost blocks, 144 bytes, in a ring"; NULL if it holds nothing. */
char *describe_shape(const struct finding *finding);
/* "--max-peak exceeded by 200 bytes: 4,200 against a limit of 4,000". */
char *describe_budget(const struct result *result, enum budget_kind kind);
/* "leaks, frees, and reads and writes of the heap". */
char *describe_checked(const struct result *result);
/* The first few parts that were not checked, or all, as one phrase; NULL if there is none. */
char *describe_unchecked(const struct result *result, bool names_all);
/* "peak 96.0 MiB resident, 80.0 MiB mapped outside the heap"; NULL if neither is known. */
char *describe_footprint(const struct footprint *footprint);
const char *footprint_part_name(enum footprint_part part);
/* "when 95.1 MiB was resident: live blocks 10.2 MiB, ..."; NULL if that is not known. */
char *describe_resident_parts(const struct footprint *footprint);
/* The command that finds the guilty instruction, or NULL if none is missing. */
char *watch_command(const struct finding *finding);
/* How many of the example's `bytes` show damage. */
size_t damaged_bytes_kept(const struct finding *finding);
/* "new", "grown", "known"; NULL without a baseline. */
const char *novelty_name(enum novelty novelty);

struct labelled_stack {
	struct phrase label; /* "allocated by malloc" */
	const struct stack *stack;
};

enum {
	MAX_FINDING_STACKS = 4
};

/* The stacks that a finding has, the most telling first. Returns how many. */
size_t finding_stacks(const struct finding *finding,
                      struct labelled_stack stacks[MAX_FINDING_STACKS]);
/* "48 bytes in 1 block lost, in load_row". */
char *finding_title(const struct finding *finding);

/* Why a finding is not gated. */
enum exemption {
	EXEMPT_TOLERATED,
	EXEMPT_KNOWN,
	EXEMPT_UNSCANNED,
	EXEMPT_DEATH,
	EXEMPT_HELPER,
	EXEMPTION_COUNT
};

enum exemption exemption_of(const struct finding *finding);
/* "Not gated: in the baseline". */
const char *exemption_heading(enum exemption exemption);

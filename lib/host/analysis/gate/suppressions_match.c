#include "host/analysis/gate/suppressions.h"
#include "host/stacks/site.h"
#include "host/util/text.h"
#include "shared/base/system_path.h"

#include <fnmatch.h>

#define VALGRIND_PRELOAD "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so"

enum {
	VALGRIND_FRAMES = 12, /* where it cuts the rules that it writes */
	MAX_CUT_INLINED_FRAMES = 3
};

/* Rules name the allocator's entry point, which a trace keeps as a call, not as a frame. */
static const struct entry_point {
	const char *symbols[4]; /* a trace does not tell sized and aligned forms apart */
	const char *function;   /* demangled, where that differs */
	const char *inner;      /* what Valgrind's own version may call in turn */
} entry_points[CALL_COUNT] = {
	[CALL_MALLOC] = { .symbols = { "malloc" } },
	[CALL_CALLOC] = { .symbols = { "calloc" } },
	/* Valgrind shows realloc(NULL) as malloc. */
	[CALL_REALLOC] = { .symbols = { "realloc", "reallocarray", "malloc" }, .inner = "malloc" },
	[CALL_MEMALIGN] = { .symbols = { "memalign" } },
	[CALL_POSIX_MEMALIGN] = { .symbols = { "posix_memalign" }, .inner = "memalign" },
	[CALL_ALIGNED_ALLOC] = { .symbols = { "aligned_alloc", "memalign" } },
	[CALL_VALLOC] = { .symbols = { "valloc" }, .inner = "memalign" },
	[CALL_PVALLOC] = { .symbols = { "pvalloc" } },
	[CALL_NEW] = { .symbols = { "_Znwm", "_ZnwmSt11align_val_t" },
	               .function = "operator new(unsigned long)" },
	[CALL_NEW_NOTHROW] = { .symbols = { "_ZnwmRKSt9nothrow_t",
	                                    "_ZnwmSt11align_val_tRKSt9nothrow_t" },
	                       .function = "operator new(unsigned long, std::nothrow_t const&)" },
	[CALL_NEW_ARRAY] = { .symbols = { "_Znam", "_ZnamSt11align_val_t" },
	                     .function = "operator new[](unsigned long)" },
	[CALL_NEW_ARRAY_NOTHROW] = { .symbols = { "_ZnamRKSt9nothrow_t",
	                                          "_ZnamSt11align_val_tRKSt9nothrow_t" },
	                             .function = "operator new[](unsigned long, std::nothrow_t "
	                                         "const&)" },
	[CALL_POOL] = { .symbols = { "pool" } },
	[CALL_FREE] = { .symbols = { "free" } },
	[CALL_DELETE] = { .symbols = { "_ZdlPv", "_ZdlPvm", "_ZdlPvSt11align_val_t",
	                               "_ZdlPvmSt11align_val_t" } },
	[CALL_DELETE_ARRAY] = { .symbols = { "_ZdaPv", "_ZdaPvm", "_ZdaPvSt11align_val_t",
	                                     "_ZdaPvmSt11align_val_t" } },
};

const char *call_symbol(enum heap_call call)
{
	return entry_points[call].symbols[0];
}

/* As LeakSanitizer: each piece between stars takes its first occurrence, with no second try. */
static bool lsan_matches_text(const char *pattern, const char *text)
{
	bool at_start = *pattern == '^';
	bool after_star = false;

	if (!text || !*text)
		return false;
	for (pattern += at_start; *pattern;) {
		if (*pattern == '$')
			return !*text || after_star;
		after_star = *pattern == '*';
		size_t length = strcspn(pattern, "*$");
		const char *found = memmem(text, strlen(text), pattern, length);

		if (!found || (at_start && found != text))
			return false;
		text = found + length;
		pattern += after_star ? 1 : length;
		at_start = false;
	}
	return true;
}

static const struct suppression *lsan_rule_for(const struct suppressions *suppressions,
                                               const struct frame *frame)
{
	const char *texts[] = { frame->function, frame->module, frame->path, frame->file };

	for (; suppressions; suppressions = suppressions->next) {
		for (size_t i = 0; i < suppressions->rules.count; i++) {
			const struct suppression *rule = &suppressions->rules.items[i];

			for (size_t j = 0; rule->leak_pattern && j < COUNT_OF(texts); j++)
				if (lsan_matches_text(rule->leak_pattern, texts[j]))
					return rule;
		}
	}
	return NULL;
}

static const struct suppression *
lsan_match(struct matcher *matcher, const struct entry_point *entry, const struct stack *stack)
{
	struct frame called = { .function = entry->function ? entry->function : entry->symbols[0] };
	const struct suppression *rule = lsan_rule_for(matcher->suppressions, &called);

	for (; stack && !rule; stack = stack->caller) {
		uint64_t *known = id_map_find(&matcher->by_frame, (uintptr_t)stack->frame);

		if (!known) {
			known = id_map_slot(&matcher->by_frame, (uintptr_t)stack->frame);
			*known = (uintptr_t)lsan_rule_for(matcher->suppressions, stack->frame);
		}
		rule = (const struct suppression *)*known;
	}
	return rule;
}

static bool glob_matches(const char *glob, const char *name)
{
	return fnmatch(glob, name ? name : "???", 0) == 0;
}

/* glibc has several names for a function, and tools differ in which they pick. */
static bool alias_matches(const char *glob, const char *name)
{
	glob += strspn(glob, "_");
	name += strspn(name, "_");
	return strcmp(glob, name) == 0 ||
	       (starts_with(glob, "clone") && starts_with(name, "clone"));
}

/* Valgrind knows an inlined function by its bare name, with any template arguments. */
static bool bare_name_matches(const char *glob, const struct frame *frame)
{
	size_t length;
	const char *name = frame_short_name(frame, &length);

	if (!frame->is_inlined || !length)
		return false;
	if (starts_with(name, "operator") && length == strlen("operator")) {
		length += starts_with(name + length, "()") ? strlen("()") : 0;
		length += strcspn(name + length, strchr("<>", name[length]) ? " (" : "<(");
	}
	char *bare = xstrndup(name, length);
	bool matches = glob_matches(glob, bare) || (starts_with(glob, bare) && glob[length] == '<');

	free(bare);
	return matches;
}

/* Without libc's debug file, the frame that calls main has no name, but its caller has. */
static bool is_below_main(const struct stack *stack)
{
	if (!stack->frame->function && stack->caller)
		stack = stack->caller;
	return glob_matches("__libc_start_*", stack->frame->function) ||
	       glob_matches("_start", stack->frame->function);
}

static bool frame_matches(const struct frame_pattern *pattern, const struct stack *stack)
{
	const struct frame *frame = stack->frame;

	if (pattern->kind == PATTERN_OBJECT)
		return glob_matches(pattern->glob, frame->module);
	if (pattern->kind == PATTERN_SOURCE)
		return glob_matches(pattern->glob, frame->file ? lbasename(frame->file) : NULL) &&
		       (!pattern->line || pattern->line == frame->line);
	if (strcmp(pattern->glob, "(below main)") == 0)
		return is_below_main(stack);
	return glob_matches(pattern->glob, frame->symbol ? frame->symbol : frame->function) ||
	       bare_name_matches(pattern->glob, frame) ||
	       (frame->function && frame->module && path_is_libc(frame->module) &&
	        alias_matches(pattern->glob, frame->function));
}

/*
 * Valgrind reads the C library's debug information, and so names functions that are inlined there,
 * or that have no symbol. Passes over those: returns the pattern from `at` on that matches the next
 * frame with a name, and moves the stack to that frame. 0 if there is none.
 */
static size_t past_libc_internals(const struct suppression *rule, size_t at,
                                  const struct stack **stack)
{
	const struct stack *named = *stack;
	size_t next = at;

	while (named && frame_is_c_runtime(named->frame) && !named->frame->function &&
	       !is_below_main(named))
		named = named->caller;
	if (!frame_is_c_runtime((*stack)->frame))
		return 0;
	/* What starts a thread ends its stack. */
	if (!named)
		return at > 1 ? rule->frames.count : 0;
	for (; next < rule->frames.count; next++) {
		const struct frame_pattern *pattern = &rule->frames.items[next];

		if (pattern->kind != PATTERN_FUNCTION || *pattern->glob == '*')
			return 0;
		if (frame_matches(pattern, named) && frame_is_c_runtime(named->frame)) {
			*stack = named;
			return next;
		}
	}
	bool was_cut = next >= VALGRIND_FRAMES && next - at <= MAX_CUT_INLINED_FRAMES;

	return was_cut ? next : 0;
}

/* The rule's frames must match the innermost frames of the stack. */
static bool valgrind_matches(const struct suppression *rule, const struct stack *stack)
{
	const struct stack *retry_stack = NULL;
	size_t retry_at = 0;

	for (size_t at = 0; at < rule->frames.count;) {
		const struct frame_pattern *pattern = &rule->frames.items[at++];
		size_t next;

		if (pattern->kind == PATTERN_ANY_FRAMES) {
			retry_at = at;
			retry_stack = stack;
		} else if (stack && frame_matches(pattern, stack)) {
			stack = stack->caller;
		} else if (stack && (next = past_libc_internals(rule, at - 1, &stack))) {
			at = next;
		} else if (retry_stack) {
			at = retry_at;
			stack = retry_stack = retry_stack->caller;
		} else {
			return false;
		}
	}
	return true;
}

static bool valgrind_matches_call(const struct suppression *rule, const struct entry_point *entry,
                                  const struct stack *stack)
{
	struct frame called = { .module = VALGRIND_PRELOAD, .file = "vg_replace_malloc.c" };
	struct frame inner = called;
	struct stack whole = { .frame = &called, .caller = stack };

	for (size_t i = 0; i < COUNT_OF(entry->symbols) && entry->symbols[i]; i++) {
		called.function = entry->symbols[i];
		if (valgrind_matches(rule, &whole))
			return true;
	}
	inner.function = entry->inner;
	return entry->inner &&
	       valgrind_matches(rule, &(struct stack){ .frame = &inner, .caller = &whole });
}

static bool is_string_function(const char *name)
{
	static const char *const prefixes[] = { "mem",   "str",   "stp",    "wcs",
		                                "wcp",   "wmem",  "bcmp",   "bcopy",
		                                "bzero", "index", "rindex", "rawmemchr" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(name + strspn(name, "_"), prefixes[i]))
			return true;
	return false;
}

/*
 * Valgrind has string functions of its own, and its rules name those: memcpy, where we see
 * __memmove_avx_unaligned_erms, or no name at all. Any of them stands for any other.
 */
static bool valgrind_matches_access(const struct suppression *rule, const struct stack *stack)
{
	const struct frame *top = stack ? stack->frame : NULL;

	if (valgrind_matches(rule, stack))
		return true;
	if (!top || !top->module || !path_is_libc(top->module) || !rule->frames.count ||
	    (top->function && !is_string_function(top->function)))
		return false;
	const char *named = rule->frames.items[0].glob;
	struct frame replaced = { .function = named && is_string_function(named) ? named : NULL,
		                  .module = VALGRIND_PRELOAD,
		                  .file = "vg_replace_strmem.c" };

	return valgrind_matches(rule,
	                        &(struct stack){ .frame = &replaced, .caller = stack->caller });
}

const struct suppression *suppressions_match(struct matcher *matcher, unsigned targets,
                                             enum heap_call call, const struct stack *stack)
{
	const struct entry_point *entry = &entry_points[call];
	bool has_lsan_rules = false;

	for (const struct suppressions *set = matcher->suppressions; set; set = set->next) {
		for (size_t i = 0; i < set->rules.count; i++) {
			const struct suppression *rule = &set->rules.items[i];

			if (!(rule->targets & targets))
				continue;
			if (rule->leak_pattern)
				has_lsan_rules = true;
			else if (targets == TARGET_BAD_ACCESS
			                 ? valgrind_matches_access(rule, stack)
			                 : valgrind_matches_call(rule, entry, stack))
				return rule;
		}
	}
	return has_lsan_rules ? lsan_match(matcher, entry, stack) : NULL;
}

unsigned error_target(const struct finding *finding)
{
	if (!kind_is_heap_error(finding->kind) || !finding_culprit(finding))
		return 0;
	return finding->first.moment == MOMENT_ACCESS ? TARGET_BAD_ACCESS : TARGET_BAD_FREE;
}

const struct suppression *suppressions_match_error(const struct suppressions *suppressions,
                                                   const struct finding *finding)
{
	return suppressions_match(&(struct matcher){ .suppressions = suppressions },
	                          error_target(finding), finding->first.released_by,
	                          finding_culprit(finding));
}

void suppression_count(const struct suppression *rule, struct result *result, uint64_t count,
                       uint64_t bytes)
{
	result_count_suppression(result, &(struct suppression_use){ rule->name, rule->file,
	                                                            rule->line, count, bytes });
}

void suppressions_list(const struct suppressions *suppressions, struct result *result)
{
	/*
	 * Entries for other tools, or for errors that heaptrace never reports, are not listed as
	 * unused.
	 */
	for (size_t i = 0; suppressions && i < suppressions->rules.count; i++)
		if (suppressions->rules.items[i].targets)
			suppression_count(&suppressions->rules.items[i], result, 0, 0);
}

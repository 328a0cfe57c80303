#include "host/analysis/gate/suppressions.h"
#include "host/stacks/site.h"
#include "host/util/hash.h"
#include "host/util/text.h"
#include "shared/base/system_path.h"

#include <fnmatch.h>

enum {
	VALGRIND_FRAMES = 12, /* where it cuts the rules that it writes */
	MAX_CUT_INLINED_FRAMES = 3,
	RULE_WAS_CUT = 1 << 30 /* a flag on a node's number */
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
	const char *name = stack->frame->function;

	return name && (starts_with(name, "__libc_start_") || strcmp(name, "_start") == 0);
}

static bool frame_matches(const struct frame_pattern *pattern, const struct stack *stack)
{
	const struct frame *frame = stack->frame;

	if (pattern->kind == PATTERN_LSAN)
		return lsan_matches_text(pattern->glob, frame->function) ||
		       lsan_matches_text(pattern->glob, frame->module) ||
		       lsan_matches_text(pattern->glob, frame->path) ||
		       lsan_matches_text(pattern->glob, frame->file);
	if (pattern->kind == PATTERN_OBJECT)
		return glob_matches(pattern->glob, frame->module);
	if (pattern->kind == PATTERN_SOURCE)
		return glob_matches(pattern->glob, frame->file ? lbasename(frame->file) : NULL) &&
		       (!pattern->line || pattern->line == frame->line);
	if (strcmp(pattern->glob, BELOW_MAIN) == 0)
		return is_below_main(stack);
	return glob_matches(pattern->glob, frame->symbol ? frame->symbol : frame->function) ||
	       bare_name_matches(pattern->glob, frame) ||
	       (frame->function && frame->module && path_is_libc(frame->module) &&
	        alias_matches(pattern->glob, frame->function));
}

/* The rules of this node have matched the stack up to here. */
struct position {
	uint32_t node;
	const struct stack *stack;
};

/* One stack's way through one tree. */
struct search {
	struct matcher *matcher;
	const struct rule_tree *tree;
	ARRAY(struct position) pending;
	struct id_map seen;
	uint32_t rule; /* the first that has matched, or 0 */
};

/* Stands for what patterns can see of the innermost frame. Those that we make up are in no pool. */
static uint64_t frame_key(const struct search *search, const struct stack *stack)
{
	const struct frame *frame = stack->frame;
	uint64_t key = hash_number((uintptr_t)search->tree, is_below_main(stack));

	return frame->identity ? hash_number(key, (uintptr_t)frame)
	                       : hash_text(hash_text(key, frame->function), frame->file);
}

/* Where the list of the patterns that match the innermost frame begins. */
static size_t matching_patterns(struct search *search, const struct stack *stack)
{
	struct matcher *matcher = search->matcher;
	uint64_t *known = id_map_slot(&matcher->known, frame_key(search, stack));

	if (*known)
		return *known - 1;
	const struct frame *frame = stack->frame;
	const char *texts[] = { frame->function, frame->symbol, frame->module, frame->path,
		                frame->file };
	size_t start = matcher->lists.count;
	size_t kept = start;

	pattern_index_find(&search->tree->index, texts, COUNT_OF(texts), &matcher->lists);
	for (size_t i = start; i < matcher->lists.count; i++)
		if (frame_matches(&search->tree->patterns.items[matcher->lists.items[i]], stack))
			matcher->lists.items[kept++] = matcher->lists.items[i];
	matcher->lists.count = kept;
	array_push(&matcher->lists, 0);
	*known = start + 1;
	return start;
}

static void accept_rule(struct search *search, uint32_t rule)
{
	if (rule && (!search->rule || rule < search->rule))
		search->rule = rule;
}

static void go_to(struct search *search, uint32_t node, const struct stack *stack)
{
	if (node && !(*id_map_slot(&search->seen, hash_number(node, (uintptr_t)stack)))++)
		array_push(&search->pending, (struct position){ node, stack });
}

/*
 * Appends to the matcher's lists the nodes that match `named`, below `start` and any functions that
 * we do not see. Also those where a rule may have been cut off among such functions, if `may_end`.
 */
static void list_nodes_past_internals(struct search *search, uint32_t start,
                                      const struct stack *named, bool may_end)
{
	const struct rule_node *nodes = search->tree->nodes.items;
	ARRAY(uint32_t) parents = { 0 };
	uint32_t deepest = frame_is_c_runtime(named->frame)
	                           ? UINT32_MAX
	                           : nodes[start].depth + MAX_CUT_INLINED_FRAMES;

	for (array_push(&parents, start); parents.count;) {
		uint32_t child = nodes[parents.items[--parents.count]].first_child;

		for (; child && nodes[child].depth <= deepest; child = nodes[child].next_sibling) {
			const struct frame_pattern *pattern =
				&search->tree->patterns.items[nodes[child].pattern];

			if (pattern->kind != PATTERN_FUNCTION || *pattern->glob == '*')
				continue;
			if (frame_is_c_runtime(named->frame) && frame_matches(pattern, named)) {
				array_push(&search->matcher->lists, child);
				continue;
			}
			if (may_end && nodes[child].ending_rule &&
			    nodes[child].depth >= VALGRIND_FRAMES &&
			    nodes[child].depth - nodes[start].depth <= MAX_CUT_INLINED_FRAMES)
				array_push(&search->matcher->lists, child | RULE_WAS_CUT);
			array_push(&parents, child);
		}
	}
	array_free(&parents);
	array_push(&search->matcher->lists, 0);
}

/*
 * Valgrind reads the C library's debug information, and so names functions that are inlined there,
 * or that have no symbol. Passes over those, to the next frame with a name.
 */
static void pass_libc_internals(struct search *search, struct position at)
{
	const struct rule_node *nodes = search->tree->nodes.items;
	struct matcher *matcher = search->matcher;
	const struct stack *named = at.stack;

	while (named && frame_is_c_runtime(named->frame) && !named->frame->function &&
	       !is_below_main(named))
		named = named->caller;
	/* Every stack ends in the C library, so after "..." that end would let any rule match. */
	bool is_after_any =
		nodes[at.node].pattern && nodes[at.node].pattern == search->tree->any_frames;

	if (is_after_any && (!named || is_below_main(named)))
		return;
	/* What starts a thread ends its stack. */
	if (!named) {
		accept_rule(search, nodes[at.node].depth > 1 ? nodes[at.node].first_rule : 0);
		return;
	}
	uint64_t *known =
		id_map_slot(&matcher->known, hash_number(frame_key(search, named), at.node));

	if (!*known) {
		*known = matcher->lists.count + 1;
		list_nodes_past_internals(search, at.node, named, !is_after_any);
	}
	for (const uint32_t *node = &matcher->lists.items[*known - 1]; *node; node++) {
		if (*node & RULE_WAS_CUT)
			accept_rule(search, nodes[*node & ~RULE_WAS_CUT].ending_rule);
		else
			go_to(search, *node, named->caller);
	}
}

static void match_frame(struct search *search, struct position at)
{
	for (size_t i = matching_patterns(search, at.stack); search->matcher->lists.items[i]; i++)
		go_to(search,
		      rule_tree_child(search->tree, at.node, search->matcher->lists.items[i]),
		      at.stack->caller);
}

/* A rule's frames must match the innermost frames of the stack. */
static void follow_pending(struct search *search)
{
	const struct rule_tree *tree = search->tree;

	while (search->pending.count) {
		struct position at = search->pending.items[--search->pending.count];
		const struct rule_node *node = &tree->nodes.items[at.node];

		accept_rule(search, node->ending_rule);
		if (!node->first_child || (search->rule && search->rule <= node->first_rule))
			continue;
		go_to(search, rule_tree_child(tree, at.node, tree->any_frames), at.stack);
		if (!at.stack)
			continue;
		if (node->pattern && node->pattern == tree->any_frames)
			go_to(search, at.node, at.stack->caller);
		match_frame(search, at);
		if (frame_is_c_runtime(at.stack->frame))
			pass_libc_internals(search, at);
	}
	id_map_free(&search->seen);
	array_free(&search->pending);
}

static void search_call(struct search *search, uint32_t root, const struct entry_point *entry,
                        const struct stack *stack)
{
	struct frame called = { .module = VALGRIND_PRELOAD, .file = "vg_replace_malloc.c" };
	struct frame inner = called;
	struct stack whole = { .frame = &called, .caller = stack };
	struct stack with_inner = { .frame = &inner, .caller = &whole };

	for (size_t i = 0; i < COUNT_OF(entry->symbols) && entry->symbols[i]; i++) {
		called.function = entry->symbols[i];
		go_to(search, root, &whole);
		follow_pending(search);
	}
	inner.function = entry->inner;
	if (entry->inner)
		go_to(search, root, &with_inner);
	follow_pending(search);
}

/*
 * Valgrind has string functions of its own, and its rules name those: memcpy, where we see
 * __memmove_avx_unaligned_erms, or no name at all. Any of them stands for any other.
 */
static void search_access(struct search *search, uint32_t root, const struct stack *stack)
{
	static const struct frame replaced = { .module = VALGRIND_PRELOAD,
		                               .file = "vg_replace_strmem.c" };
	const pattern_numbers *names = &search->tree->string_functions;
	const struct frame *top = stack ? stack->frame : NULL;
	struct stack whole = { .frame = &replaced, .caller = stack ? stack->caller : NULL };

	go_to(search, root, stack);
	if (top && top->module && path_is_libc(top->module) &&
	    (!top->function || is_string_function(top->function))) {
		go_to(search, root, &whole);
		for (size_t i = 0; i < names->count; i++)
			go_to(search, rule_tree_child(search->tree, root, names->items[i]),
			      whole.caller);
	}
	follow_pending(search);
}

static const struct suppression *valgrind_rule_for(struct matcher *matcher,
                                                   const struct suppressions *set, unsigned targets,
                                                   const struct entry_point *entry,
                                                   const struct stack *stack)
{
	struct search search = { .matcher = matcher, .tree = &set->tree };

	for (unsigned kind = 1; kind < LSAN_RULES; kind++) {
		uint32_t root = kind & targets ? rule_tree_root(&set->tree, kind) : 0;

		if (root && targets == TARGET_BAD_ACCESS)
			search_access(&search, root, stack);
		else if (root)
			search_call(&search, root, entry, stack);
	}
	return search.rule ? &set->rules.items[search.rule - 1] : NULL;
}

/* For the innermost frame alone. */
static const struct suppression *lsan_rule_for(struct matcher *matcher, const struct stack *stack)
{
	for (const struct suppressions *set = matcher->suppressions; set; set = set->next) {
		struct search search = { .matcher = matcher, .tree = &set->tree };
		uint32_t root = rule_tree_root(&set->tree, LSAN_RULES);

		if (!root)
			continue;
		for (size_t i = matching_patterns(&search, stack); matcher->lists.items[i]; i++) {
			uint32_t node = rule_tree_child(&set->tree, root, matcher->lists.items[i]);

			accept_rule(&search, set->tree.nodes.items[node].ending_rule);
		}
		if (search.rule)
			return &set->rules.items[search.rule - 1];
	}
	return NULL;
}

const struct suppression *suppressions_match(struct matcher *matcher, unsigned targets,
                                             enum heap_call call, const struct stack *stack)
{
	const struct entry_point *entry = &entry_points[call];
	struct frame called = { .function = entry->function ? entry->function : entry->symbols[0] };
	struct stack whole = { .frame = &called, .caller = stack };
	const struct suppression *rule = NULL;
	bool has_lsan_rules = false;

	for (const struct suppressions *set = matcher->suppressions; set && !rule;
	     set = set->next) {
		rule = valgrind_rule_for(matcher, set, targets, entry, stack);
		has_lsan_rules |= targets & TARGET_LEAK && rule_tree_root(&set->tree, LSAN_RULES);
	}
	for (const struct stack *part = &whole; has_lsan_rules && part && !rule;
	     part = part->caller)
		rule = lsan_rule_for(matcher, part);
	return rule;
}

void matcher_free(struct matcher *matcher)
{
	id_map_free(&matcher->known);
	array_free(&matcher->lists);
}

unsigned error_target(const struct finding *finding)
{
	if (!kind_is_heap_error(finding->kind) || !finding_culprit(finding))
		return 0;
	return finding->first.moment == MOMENT_ACCESS ? TARGET_BAD_ACCESS : TARGET_BAD_FREE;
}

const struct suppression *suppressions_match_error(struct matcher *matcher,
                                                   const struct finding *finding)
{
	return suppressions_match(matcher, error_target(finding), finding->first.released_by,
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

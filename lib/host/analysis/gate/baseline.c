#include "host/analysis/gate/baseline.h"

#include "host/stacks/site.h"
#include "host/util/hash.h"

static void keep_name(struct stack_pool *pool, struct path_call *call)
{
	char *name = xstrndup(call->name, call->name_length);

	call->name = pool_text(pool, name);
	free(name);
}

void baseline_add(struct baseline *baseline, const struct baseline_entry *entry)
{
	struct baseline_entry copy = *entry;

	copy.function = pool_text(&baseline->pool, entry->function);
	copy.file = pool_text(&baseline->pool, entry->file);
	for (size_t i = 0; i < copy.path.count; i++)
		keep_name(&baseline->pool, &copy.path.calls[i]);
	copy.statements = (call_list){ 0 };
	for (size_t i = 0; i < entry->statements.count; i++) {
		array_push(&copy.statements, entry->statements.items[i]);
		keep_name(&baseline->pool, &copy.statements.items[i]);
	}
	if (copy.culprit.name)
		keep_name(&baseline->pool, &copy.culprit);
	array_push(&baseline->entries, copy);
}

static int compare_texts(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static uint64_t hash_calls(const call_list *calls)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < calls->count; i++)
		hash = hash_number(hash_number(hash, calls->items[i].name_hash),
		                   calls->items[i].line_hash);
	return hash;
}

static int by_location(const void *left, const void *right)
{
	const struct baseline_entry *a = left;
	const struct baseline_entry *b = right;
	int order = compare_texts(a->file, b->file);

	if (!order)
		order = compare_texts(a->function, b->function);
	if (order)
		return order;
	if (a->fingerprint != b->fingerprint)
		return a->fingerprint < b->fingerprint ? -1 : 1;
	if (a->bytes != b->bytes)
		return a->bytes < b->bytes ? -1 : 1;
	if (a->count != b->count)
		return ORDER(a->count, b->count);
	return ORDER(hash_calls(&a->statements), hash_calls(&b->statements));
}

void baseline_add_result(struct baseline *baseline, const struct result *result)
{
	for (size_t i = 0; i < result->findings.count; i++) {
		const struct finding *finding = result->findings.items[i];
		const struct frame *site = stack_site(finding_stack(finding));
		struct baseline_entry entry = {
			.kind = finding->kind,
			.fingerprint = finding->fingerprint,
			.count = finding->count,
			.bytes = finding->bytes,
			.culprit = culprit_call(finding_culprit_frame(finding)),
			.predates_culprits = finding->first.predates_culprits
		};

		if (finding->advisory)
			continue;
		if (site) {
			entry.function = site->function;
			entry.file = site->file ? lbasename(site->file) : NULL;
		}
		call_path_of(finding_stack(finding), &entry.path);
		entry.statements = statements_of(finding_stack(finding));
		baseline_add(baseline, &entry);
		array_free(&entry.statements);
	}
	if (baseline->entries.count)
		qsort(baseline->entries.items, baseline->entries.count,
		      sizeof *baseline->entries.items, by_location);
}

void baseline_free(struct baseline *baseline)
{
	for (size_t i = 0; i < baseline->entries.count; i++)
		array_free(&baseline->entries.items[i].statements);
	array_free(&baseline->entries);
	pool_free(&baseline->pool);
}

/*
 * Each entry is an allowance of blocks and bytes. Findings draw on it in rounds, from the surest
 * match to the loosest, so that an old leak is never crowded out by a new one that resembles it.
 */
struct allowance {
	const struct baseline_entry *entry;
	uint64_t count, bytes;
	bool matched;
	struct allowance *next; /* with the same key, in this round */
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static void draw(struct finding *finding, struct allowance *allowance)
{
	uint64_t count = smaller(finding->count - finding->known_count, allowance->count);
	uint64_t bytes = smaller(finding->bytes - finding->known_bytes, allowance->bytes);

	finding->known_count += count;
	finding->known_bytes += bytes;
	allowance->count -= count;
	allowance->bytes -= bytes;
	allowance->matched = true;
	bool covered = finding->known_count == finding->count &&
	               (finding->known_bytes == finding->bytes || !finding_is_leak(finding));

	finding->novelty = covered ? NOVELTY_KNOWN : NOVELTY_GROWN;
}

static uint64_t round_key(bool by_amount, uint64_t fingerprint, uint64_t count, uint64_t bytes)
{
	return hash_number(fingerprint, by_amount ? hash_number(count, bytes) : 0);
}

static uint64_t culprit_of(const struct finding *finding)
{
	return culprit_call(finding_culprit_frame(finding)).name_hash;
}

static uint64_t fingerprint_without_culprit(const struct finding *finding)
{
	struct call_path path;

	if (!culprit_of(finding))
		return finding->fingerprint;
	call_path_of(finding_stack(finding), &path);
	return call_path_fingerprint(&path, finding_kind_name(finding->kind));
}

struct comparison {
	struct allowance *allowances;
	size_t count;
	struct result *result;
	call_list *statements; /* of each finding */
};

/* What an entry and a finding must share in a round. */
enum match_key {
	KEY_STATEMENTS,
	KEY_FINGERPRINT,
	KEY_WITHOUT_CULPRIT /* an entry that has no culprit stands for any */
};

/* 0 if there are none. */
static uint64_t statements_key(enum finding_kind kind, uint64_t culprit, const call_list *calls)
{
	return calls->count ? hash_number(hash_number(hash_calls(calls), kind), culprit) : 0;
}

static uint64_t key_of_finding(enum match_key key, const struct finding *finding,
                               const call_list *statements)
{
	if (key == KEY_STATEMENTS)
		return statements_key(finding->kind, culprit_of(finding), statements);
	return key == KEY_FINGERPRINT ? finding->fingerprint : fingerprint_without_culprit(finding);
}

static void draw_on_chain(uint64_t *head, struct finding *finding, const call_list *statements)
{
	for (struct allowance *allowance = (struct allowance *)*head;
	     allowance && finding->novelty != NOVELTY_KNOWN; allowance = allowance->next) {
		/* A fingerprint knows nothing of the callers beyond its six. */
		if (allowance->count && functions_agree(statements, &allowance->entry->statements))
			draw(finding, allowance);
		if (!allowance->count && *head == (uintptr_t)allowance)
			*head = (uintptr_t)allowance->next;
	}
}

static void match_keys(const struct comparison *comparison, enum match_key key, bool by_amount)
{
	struct id_map chains = { 0 };

	for (size_t i = 0; i < comparison->count; i++) {
		struct allowance *allowance = &comparison->allowances[i];
		const struct baseline_entry *entry = allowance->entry;
		uint64_t value = key == KEY_STATEMENTS
		                         ? statements_key(entry->kind, entry->culprit.name_hash,
		                                          &entry->statements)
		                         : entry->fingerprint;

		if (!allowance->count || !value)
			continue;
		uint64_t *head = id_map_slot(
			&chains, round_key(by_amount, value, allowance->count, allowance->bytes));

		allowance->next = (struct allowance *)*head;
		*head = (uintptr_t)allowance;
	}
	for (size_t i = 0; i < comparison->result->findings.count; i++) {
		struct finding *finding = comparison->result->findings.items[i];
		uint64_t value = key_of_finding(key, finding, &comparison->statements[i]);
		uint64_t *head = id_map_find(
			&chains, round_key(by_amount, value, finding->count, finding->bytes));

		if (head && !finding->advisory)
			draw_on_chain(head, finding, &comparison->statements[i]);
	}
	id_map_free(&chains);
}

static bool resembles(const struct finding *finding, const struct call_path *path,
                      const call_list *statements, const struct baseline_entry *entry)
{
	uint64_t culprit = culprit_of(finding);

	if (entry->kind != finding->kind ||
	    (culprit && entry->culprit.name && culprit != entry->culprit.name_hash))
		return false;
	if (statements_agree(statements, &entry->statements))
		return true;
	if (!functions_agree(statements, &entry->statements))
		return false;
	return call_paths_agree(path, &entry->path) ||
	       (entry->count == finding->count && entry->bytes == finding->bytes &&
	        call_paths_differ_in_callers(path, &entry->path));
}

struct candidate {
	struct allowance *allowance;
	size_t next; /* index + 1 */
};

/* Paths that resemble each other share the innermost function of at least one of them. */
struct path_index {
	struct id_map heads; /* by a function's name, and whether it is the innermost */
	ARRAY(struct candidate) candidates;
	bool by_amount; /* only entries of a finding's own count and bytes are tried */
};

static void index_path(struct path_index *index, struct allowance *allowance)
{
	const struct call_path *path = &allowance->entry->path;

	for (size_t i = 0; i < path->count; i++) {
		uint64_t *head =
			id_map_slot(&index->heads, hash_number(path->calls[i].name_hash, i == 0));

		array_push(&index->candidates, (struct candidate){ allowance, *head });
		*head = index->candidates.count;
	}
}

static void try_candidates(const struct path_index *index, uint64_t key, struct finding *finding,
                           const struct call_path *path, const call_list *statements)
{
	const uint64_t *head = index->candidates.count ? id_map_find(&index->heads, key) : NULL;

	for (size_t at = head ? *head : 0; at && finding->novelty != NOVELTY_KNOWN;
	     at = index->candidates.items[at - 1].next) {
		struct allowance *allowance = index->candidates.items[at - 1].allowance;
		bool is_same_amount = allowance->entry->statements.count &&
		                      allowance->count == finding->count &&
		                      allowance->bytes == finding->bytes;

		if (allowance->count && (is_same_amount || !index->by_amount) &&
		    resembles(finding, path, statements, allowance->entry))
			draw(finding, allowance);
	}
}

static void match_indexed_paths(const struct comparison *comparison, const struct path_index *index)
{
	for (size_t i = 0; i < comparison->result->findings.count; i++) {
		struct finding *finding = comparison->result->findings.items[i];
		const call_list *statements = &comparison->statements[i];
		struct call_path path;

		if (finding->advisory || finding->novelty == NOVELTY_KNOWN)
			continue;
		call_path_of(finding_stack(finding), &path);
		for (size_t j = 0; j < path.count; j++)
			try_candidates(index, hash_number(path.calls[j].name_hash, true), finding,
			               &path, statements);
		if (path.count)
			try_candidates(index, hash_number(path.calls[0].name_hash, false), finding,
			               &path, statements);
	}
}

/* What is left over may have changed its fingerprint, by tail calls or by an edit further out. */
static void match_paths(const struct comparison *comparison)
{
	struct path_index index = { .by_amount = true };

	for (size_t i = 0; i < comparison->count; i++)
		if (!comparison->allowances[i].matched)
			index_path(&index, &comparison->allowances[i]);
	match_indexed_paths(comparison, &index);
	index.by_amount = false;
	match_indexed_paths(comparison, &index);
	id_map_free(&index.heads);
	array_free(&index.candidates);
}

static void share_among_culprits(struct allowance *allowance, struct result *result, bool by_path)
{
	const struct baseline_entry *entry = allowance->entry;
	struct id_map drawn = { 0 };

	for (size_t i = 0; i < result->findings.count; i++) {
		struct finding *finding = result->findings.items[i];
		struct call_path path;

		if (finding->kind != entry->kind || finding->advisory ||
		    finding->novelty == NOVELTY_KNOWN)
			continue;
		call_path_of(finding_stack(finding), &path);
		if (by_path ? !resembles(finding, &path, &entry->statements, entry)
		            : fingerprint_without_culprit(finding) != entry->fingerprint)
			continue;
		uint64_t *used = id_map_slot(&drawn, hash_number(0, culprit_of(finding)));
		struct allowance share = { entry, entry->count - *used, entry->bytes, false, NULL };

		if (share.count)
			draw(finding, &share);
		*used = entry->count - share.count;
		allowance->matched = true;
	}
	id_map_free(&drawn);
}

/*
 * Release 0.1 counted a damaged block once, however many functions had misused it. Each of those is
 * a finding now, and so gets the whole of such an entry.
 */
static void match_older_accesses(struct allowance *allowances, size_t count, struct result *result,
                                 bool by_path)
{
	for (struct allowance *allowance = allowances; allowance < allowances + count;
	     allowance++) {
		if (allowance->matched || !allowance->entry->predates_culprits ||
		    !kind_has_class(allowance->entry->kind, FINDING_CLASS_BAD_ACCESS))
			continue;
		share_among_culprits(allowance, result, by_path);
		allowance->count = 0;
	}
}

void baseline_compare(const struct baseline *baseline, struct result *result)
{
	size_t count = baseline->entries.count;
	struct allowance *allowances = xcalloc(count, sizeof *allowances);
	struct comparison comparison = { allowances, count, result,
		                         xcalloc(result->findings.count, sizeof(call_list)) };

	for (size_t i = 0; i < count; i++) {
		const struct baseline_entry *entry = &baseline->entries.items[i];

		allowances[i] =
			(struct allowance){ entry, entry->count, entry->bytes, false, NULL };
	}
	for (size_t i = 0; i < result->findings.count; i++) {
		if (result->findings.items[i]->advisory)
			continue;
		result->findings.items[i]->novelty = NOVELTY_NEW;
		comparison.statements[i] = statements_of(finding_stack(result->findings.items[i]));
	}
	match_older_accesses(allowances, count, result, false);
	for (enum match_key key = 0; key <= KEY_WITHOUT_CULPRIT; key++) {
		match_keys(&comparison, key, true);
		match_keys(&comparison, key, false);
	}
	match_older_accesses(allowances, count, result, true);
	match_paths(&comparison);
	/* What an incomplete run did not show may well be there still. */
	for (size_t i = 0; i < count && !result->incomplete.count; i++)
		if (!allowances[i].matched)
			array_push(&result->fixed, allowances[i].entry);
	for (size_t i = 0; i < result->findings.count; i++)
		array_free(&comparison.statements[i]);
	free(comparison.statements);
	free(allowances);
}

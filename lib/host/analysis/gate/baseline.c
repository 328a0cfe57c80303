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
	if (copy.culprit.name)
		keep_name(&baseline->pool, &copy.culprit);
	array_push(&baseline->entries, copy);
}

static int compare_texts(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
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
	return (a->count > b->count) - (a->count < b->count);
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
		baseline_add(baseline, &entry);
	}
	if (baseline->entries.count)
		qsort(baseline->entries.items, baseline->entries.count,
		      sizeof *baseline->entries.items, by_location);
}

void baseline_free(struct baseline *baseline)
{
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

static void match_fingerprints(struct allowance *allowances, size_t count, struct result *result,
                               bool by_amount, bool with_culprit)
{
	struct id_map chains = { 0 };

	for (struct allowance *allowance = allowances; allowance < allowances + count;
	     allowance++) {
		if (!allowance->count)
			continue;
		uint64_t *head =
			id_map_slot(&chains, round_key(by_amount, allowance->entry->fingerprint,
		                                       allowance->count, allowance->bytes));

		allowance->next = (struct allowance *)*head;
		*head = (uintptr_t)allowance;
	}
	for (size_t i = 0; i < result->findings.count; i++) {
		struct finding *finding = result->findings.items[i];
		uint64_t fingerprint =
			with_culprit ? finding->fingerprint : fingerprint_without_culprit(finding);
		uint64_t *head = id_map_find(
			&chains, round_key(by_amount, fingerprint, finding->count, finding->bytes));

		while (head && *head && !finding->advisory && finding->novelty != NOVELTY_KNOWN) {
			struct allowance *allowance = (struct allowance *)*head;

			draw(finding, allowance);
			if (allowance->count)
				break;
			*head = (uintptr_t)allowance->next;
		}
	}
	id_map_free(&chains);
}

static bool resembles(const struct finding *finding, const struct call_path *path,
                      const struct baseline_entry *entry)
{
	uint64_t culprit = culprit_of(finding);

	if (entry->kind != finding->kind ||
	    (culprit && entry->culprit.name && culprit != entry->culprit.name_hash))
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
                           const struct call_path *path)
{
	const uint64_t *head = index->candidates.count ? id_map_find(&index->heads, key) : NULL;

	for (size_t at = head ? *head : 0; at && finding->novelty != NOVELTY_KNOWN;
	     at = index->candidates.items[at - 1].next) {
		struct allowance *allowance = index->candidates.items[at - 1].allowance;

		if (allowance->count && resembles(finding, path, allowance->entry))
			draw(finding, allowance);
	}
}

/* What is left over may have changed its fingerprint, by tail calls or by an edit further out. */
static void match_paths(struct allowance *allowances, size_t count, struct result *result)
{
	struct path_index index = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!allowances[i].matched)
			index_path(&index, &allowances[i]);
	for (size_t i = 0; i < result->findings.count; i++) {
		struct finding *finding = result->findings.items[i];
		struct call_path path;

		if (finding->advisory || finding->novelty == NOVELTY_KNOWN)
			continue;
		call_path_of(finding_stack(finding), &path);
		for (size_t j = 0; j < path.count; j++)
			try_candidates(&index, hash_number(path.calls[j].name_hash, true), finding,
			               &path);
		if (path.count)
			try_candidates(&index, hash_number(path.calls[0].name_hash, false), finding,
			               &path);
	}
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
		if (by_path ? !resembles(finding, &path, entry)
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

	for (size_t i = 0; i < count; i++) {
		const struct baseline_entry *entry = &baseline->entries.items[i];

		allowances[i] =
			(struct allowance){ entry, entry->count, entry->bytes, false, NULL };
	}
	for (size_t i = 0; i < result->findings.count; i++)
		if (!result->findings.items[i]->advisory)
			result->findings.items[i]->novelty = NOVELTY_NEW;
	match_older_accesses(allowances, count, result, false);
	match_fingerprints(allowances, count, result, true, true);
	match_fingerprints(allowances, count, result, false, true);
	/* An entry that has no culprit stands for any. */
	match_fingerprints(allowances, count, result, true, false);
	match_fingerprints(allowances, count, result, false, false);
	match_older_accesses(allowances, count, result, true);
	match_paths(allowances, count, result);
	/* What an incomplete run did not show may well be there still. */
	for (size_t i = 0; i < count && !result->incomplete.count; i++)
		if (!allowances[i].matched)
			array_push(&result->fixed, allowances[i].entry);
	free(allowances);
}

/* Which findings a baseline knows. */
#include "host/analysis/gate/baseline.h"
#include "host/analysis/gate/call_index.h"
#include "host/util/hash.h"

/*
 * Each entry is an allowance of blocks and bytes. Findings draw on it in rounds, from the surest
 * match to the loosest, so that an old leak is never crowded out by a new one that resembles it.
 */
struct allowance {
	const struct baseline_entry *entry;
	uint64_t count, bytes;
	bool matched;
	bool is_closed; /* matched by a sure round, so what is left is not for mere lookalikes */
	struct allowance *next; /* in its group, in this round */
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

/* A finding, with what it is compared by. */
struct claim {
	struct finding *finding;
	struct call_path path;
	call_list statements;
	uint64_t culprit, fingerprint_without_culprit;
};

typedef ARRAY(struct claim) claim_list;

/* What an entry and a finding must share in a round. */
enum match_key {
	KEY_STATEMENTS,
	KEY_FINGERPRINT,
	KEY_WITHOUT_CULPRIT, /* an entry that has no culprit stands for any */
	/* What is left over may have changed by tail calls, or by an edit further out. */
	KEY_INNERMOST_FUNCTION,
	KEY_KIND
};

/* Allowances that differ only in their amounts: the first that may have some left of each. */
struct group {
	struct allowance *with_blocks, *with_bytes;
};

struct round {
	enum match_key key;
	bool by_amount; /* only entries with just the finding's count and bytes left are tried */
	ARRAY(struct group) groups;
	struct call_index index;   /* of the groups */
	const struct claim *claim; /* the one under way */
};

/* For the rounds that do not go by fingerprint. 0 if it takes no part in this one. */
static uint64_t key_of_calls(enum match_key key, enum finding_kind kind, uint64_t culprit,
                             const struct call_path *path, const call_list *statements)
{
	if (key == KEY_STATEMENTS)
		return statements->count
		               ? hash_number(hash_number(call_list_hash(statements), kind), culprit)
		               : 0;
	return path->count ? hash_number(kind, key == KEY_KIND ? 0 : path->calls[0].name_hash) : 0;
}

static bool goes_by_fingerprint(const struct round *round)
{
	return round->key == KEY_FINGERPRINT || round->key == KEY_WITHOUT_CULPRIT;
}

static bool goes_by_resemblance(const struct round *round)
{
	return round->key >= KEY_INNERMOST_FUNCTION;
}

static uint64_t with_amount(const struct round *round, uint64_t key, uint64_t count, uint64_t bytes)
{
	return key && round->by_amount ? hash_number(key, hash_number(count, bytes)) : key;
}

static uint64_t key_of_allowance(const struct round *round, const struct allowance *allowance)
{
	const struct baseline_entry *entry = allowance->entry;

	if (!allowance->count ||
	    (goes_by_resemblance(round) &&
	     (allowance->is_closed || (round->by_amount && !entry->statements.count))))
		return 0;
	return with_amount(round,
	                   goes_by_fingerprint(round)
	                           ? entry->fingerprint
	                           : key_of_calls(round->key, entry->kind, entry->culprit.name_hash,
	                                          &entry->path, &entry->statements),
	                   allowance->count, allowance->bytes);
}

static uint64_t key_of_claim(const struct round *round, const struct claim *claim)
{
	const struct finding *finding = claim->finding;
	uint64_t key = finding->fingerprint;

	if (round->key == KEY_WITHOUT_CULPRIT)
		key = claim->fingerprint_without_culprit;
	else if (round->key != KEY_FINGERPRINT)
		key = key_of_calls(round->key, finding->kind, claim->culprit, &claim->path,
		                   &claim->statements);
	return with_amount(round, key, finding->count, finding->bytes);
}

static bool has_function(const struct call_path *path, const struct path_call *call)
{
	for (size_t i = 0; i < path->count; i++)
		if (path->calls[i].name_hash == call->name_hash)
			return true;
	return false;
}

static bool resembles(const struct claim *claim, const call_list *statements,
                      const struct baseline_entry *entry, bool has_same_amount)
{
	if (entry->kind != claim->finding->kind ||
	    (claim->culprit && entry->culprit.name && claim->culprit != entry->culprit.name_hash))
		return false;
	if (!functions_agree(statements, &entry->statements))
		return false;
	return statements_agree(statements, &entry->statements) ||
	       call_paths_agree(&claim->path, &entry->path) ||
	       (has_same_amount && call_paths_differ_in_callers(&claim->path, &entry->path));
}

static bool is_of_amount(const struct baseline_entry *entry, const struct finding *finding)
{
	return entry->count == finding->count && entry->bytes == finding->bytes;
}

static bool may_draw(const struct round *round, const struct baseline_entry *entry)
{
	const struct claim *claim = round->claim;

	/* A fingerprint knows nothing of the callers beyond its six. */
	if (!goes_by_resemblance(round))
		return functions_agree(&claim->statements, &entry->statements);
	/* An entry with statements has had its chance by amount in the earlier rounds. */
	bool has_same_amount = (round->by_amount || !entry->statements.count) &&
	                       is_of_amount(entry, claim->finding);

	return (has_function(&claim->path, &entry->path.calls[0]) ||
	        has_function(&entry->path, &claim->path.calls[0])) &&
	       resembles(claim, &claim->statements, entry, has_same_amount);
}

static enum visit_outcome draw_on_group(uint32_t number, void *context)
{
	const struct round *round = context;
	struct group *group = &round->groups.items[number];
	struct finding *finding = round->claim->finding;

	if (group->with_blocks && !may_draw(round, group->with_blocks->entry))
		return VISIT_NEXT;
	while (group->with_blocks && finding->known_count < finding->count) {
		draw(finding, group->with_blocks);
		if (!group->with_blocks->count)
			group->with_blocks = group->with_blocks->next;
	}
	while (group->with_bytes && finding->novelty != NOVELTY_KNOWN) {
		if (group->with_bytes->count && group->with_bytes->bytes)
			draw(finding, group->with_bytes);
		else
			group->with_bytes = group->with_bytes->next;
	}
	if (finding->novelty == NOVELTY_KNOWN)
		return VISIT_DONE;
	return group->with_blocks ? VISIT_NEXT : VISIT_DROP;
}

/* Where either has no statements, resemblance goes by the paths. */
enum family {
	BY_STATEMENTS,
	BY_PATH_WITH_STATEMENTS,
	BY_PATH_ALONE
};

static struct call_set set_of(const struct round *round, uint64_t key, enum family family,
                              const struct call_path *path, const call_list *statements)
{
	uint64_t family_key = hash_number(key, family);

	if (family != BY_STATEMENTS)
		return (struct call_set){ family_key, path->calls, path->count,
			                  smaller(path->count, MIN_AGREEING_CALLS) };
	size_t count = round->key == KEY_STATEMENTS ? 0 : statements->count;

	return (struct call_set){ family_key, statements->items, count, count };
}

static void index_group(struct round *round, uint64_t key, const struct baseline_entry *entry)
{
	bool has_statements = entry->statements.count;
	const bool is_in[] = {
		[BY_STATEMENTS] = !goes_by_resemblance(round) || has_statements,
		[BY_PATH_WITH_STATEMENTS] = goes_by_resemblance(round) && has_statements,
		[BY_PATH_ALONE] = goes_by_resemblance(round) && !has_statements,
	};

	for (enum family family = 0; family < COUNT_OF(is_in); family++) {
		struct call_set set = set_of(round, key, family, &entry->path, &entry->statements);

		if (is_in[family])
			call_index_add(&round->index, &set, (uint32_t)round->groups.count);
	}
}

static void add_to_group(struct round *round, struct id_map *numbers, uint64_t key,
                         struct allowance *allowance)
{
	const struct baseline_entry *entry = allowance->entry;
	uint64_t likeness = hash_number(call_path_fingerprint(&entry->path, ""),
	                                hash_number(entry->culprit.name_hash, key));

	likeness = hash_number(likeness, entry->statements.count
	                                         ? call_list_hash(&entry->statements)
	                                         : hash_number(entry->count, entry->bytes));
	uint64_t *number = id_map_slot(numbers, likeness);

	if (!*number) {
		index_group(round, key, entry);
		array_push(&round->groups, (struct group){ 0 });
		*number = round->groups.count;
	}
	allowance->next = round->groups.items[*number - 1].with_blocks;
	round->groups.items[*number - 1] = (struct group){ allowance, allowance };
}

static void search_groups(struct round *round, const struct claim *claim)
{
	uint64_t key = key_of_claim(round, claim);
	bool has_statements = claim->statements.count;
	const bool is_sought[] = {
		[BY_STATEMENTS] = !goes_by_resemblance(round) || has_statements,
		[BY_PATH_WITH_STATEMENTS] = goes_by_resemblance(round) && !has_statements,
		[BY_PATH_ALONE] = goes_by_resemblance(round),
	};

	round->claim = claim;
	for (enum family family = 0; key && family < COUNT_OF(is_sought); family++) {
		struct call_set set = set_of(round, key, family, &claim->path, &claim->statements);

		if (is_sought[family] && claim->finding->novelty != NOVELTY_KNOWN)
			call_index_search(&round->index, &set, draw_on_group, round);
	}
}

/* Takes the claims that are met out of the list. */
static void run_round(struct allowance *allowances, size_t count, claim_list *claims,
                      enum match_key key, bool by_amount)
{
	struct round round = { .key = key, .by_amount = by_amount };
	struct id_map group_numbers = { 0 };
	size_t kept = 0;

	for (size_t i = 0; claims->count && i < count; i++) {
		uint64_t value = key_of_allowance(&round, &allowances[i]);

		if (value)
			add_to_group(&round, &group_numbers, value, &allowances[i]);
	}
	call_index_complete(&round.index);
	for (struct claim *claim = claims->items; claim < claims->items + claims->count; claim++) {
		search_groups(&round, claim);
		if (claim->finding->novelty == NOVELTY_KNOWN)
			array_free(&claim->statements);
		else
			claims->items[kept++] = *claim;
	}
	claims->count = kept;
	id_map_free(&group_numbers);
	call_index_free(&round.index);
	array_free(&round.groups);
}

static void share_among_culprits(struct allowance *allowance, const claim_list *claims,
                                 bool by_path)
{
	const struct baseline_entry *entry = allowance->entry;
	struct id_map drawn = { 0 };

	for (size_t i = 0; i < claims->count; i++) {
		const struct claim *claim = &claims->items[i];
		struct finding *finding = claim->finding;

		if (finding->kind != entry->kind || finding->novelty == NOVELTY_KNOWN)
			continue;
		if (by_path ? !resembles(claim, &entry->statements, entry,
		                         is_of_amount(entry, finding))
		            : claim->fingerprint_without_culprit != entry->fingerprint)
			continue;
		uint64_t *used = id_map_slot(&drawn, hash_number(0, claim->culprit));
		struct allowance share = { .entry = entry,
			                   .count = entry->count - *used,
			                   .bytes = entry->bytes };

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
static void match_older_accesses(struct allowance *allowances, size_t count,
                                 const claim_list *claims, bool by_path)
{
	for (struct allowance *allowance = allowances; allowance < allowances + count;
	     allowance++) {
		if (allowance->matched || !allowance->entry->predates_culprits ||
		    !kind_has_class(allowance->entry->kind, FINDING_CLASS_BAD_ACCESS))
			continue;
		share_among_culprits(allowance, claims, by_path);
		allowance->count = 0;
	}
}

static claim_list claims_of(struct result *result)
{
	claim_list claims = { 0 };

	array_reserve(&claims, result->findings.count + 1);
	for (size_t i = 0; i < result->findings.count; i++) {
		struct finding *finding = result->findings.items[i];

		if (finding->advisory)
			continue;
		struct claim claim = {
			.finding = finding,
			.statements = statements_of(finding_stack(finding)),
			.culprit = culprit_call(finding_culprit_frame(finding)).name_hash,
		};

		finding->novelty = NOVELTY_NEW;
		call_path_of(finding_stack(finding), &claim.path);
		claim.fingerprint_without_culprit =
			claim.culprit ? call_path_fingerprint(&claim.path,
		                                              finding_kind_name(finding->kind))
				      : finding->fingerprint;
		array_push(&claims, claim);
	}
	return claims;
}

void baseline_compare(const struct baseline *baseline, struct result *result)
{
	size_t count = baseline->entries.count;
	struct allowance *allowances = xcalloc(count, sizeof *allowances);
	claim_list claims = claims_of(result);

	for (size_t i = 0; i < count; i++) {
		const struct baseline_entry *entry = &baseline->entries.items[i];

		allowances[i] = (struct allowance){ .entry = entry,
			                            .count = entry->count,
			                            .bytes = entry->bytes };
	}
	match_older_accesses(allowances, count, &claims, false);
	for (enum match_key key = 0; key <= KEY_WITHOUT_CULPRIT; key++) {
		run_round(allowances, count, &claims, key, true);
		run_round(allowances, count, &claims, key, false);
	}
	match_older_accesses(allowances, count, &claims, true);
	for (size_t i = 0; i < count; i++)
		allowances[i].is_closed = allowances[i].matched;
	for (int by_amount = 1; by_amount >= 0; by_amount--) {
		run_round(allowances, count, &claims, KEY_INNERMOST_FUNCTION, by_amount);
		run_round(allowances, count, &claims, KEY_KIND, by_amount);
	}
	/* What an incomplete run did not show may well be there still. */
	for (size_t i = 0; i < count && !result->incomplete.count; i++)
		if (!allowances[i].matched)
			array_push(&result->fixed, allowances[i].entry);
	for (size_t i = 0; i < claims.count; i++)
		array_free(&claims.items[i].statements);
	array_free(&claims);
	free(allowances);
}

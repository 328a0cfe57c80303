#include "host/analysis/gate/baseline.h"

#include "host/stacks/site.h"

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
	return ORDER(call_list_hash(&a->statements), call_list_hash(&b->statements));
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

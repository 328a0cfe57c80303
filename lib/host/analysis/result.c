#include "host/analysis/result.h"

#include "host/analysis/fingerprint.h"
#include "host/analysis/window.h"
#include "host/stacks/site.h"
#include "host/trace/footprint.h"
#include "host/util/hash.h"
#include "host/util/text.h"

void result_free(struct result *result)
{
	for (size_t i = 0; i < result->findings.count; i++) {
		array_free(&result->findings.items[i]->holders);
		array_free(&result->findings.items[i]->held);
		array_free(&result->findings.items[i]->below);
		free(result->findings.items[i]);
	}
	for (size_t i = 0; i < result->processes.count; i++)
		freeargv(result->processes.items[i].command);
	array_free(&result->findings);
	array_free(&result->processes);
	array_free(&result->incomplete);
	coverage_free(&result->coverage);
	array_free(&result->rules);
	profile_free(&result->profile);
	array_free(&result->fixed);
	id_map_free(&result->finding_index);
	id_map_free(&result->link_index);
	id_map_free(&result->rule_index);
	pool_free(&result->pool);
}

const struct stack *finding_stack(const struct finding *finding)
{
	const struct example *first = &finding->first;

	if (first->stack)
		return first->stack;
	return first->detected_stack ? first->detected_stack : first->injection.stack;
}

const struct stack *finding_culprit(const struct finding *finding)
{
	bool was_caught_in_the_act = kind_has_class(finding->kind, FINDING_CLASS_BAD_FREE) ||
	                             kind_has_class(finding->kind, FINDING_CLASS_CRASH) ||
	                             finding->first.moment == MOMENT_ACCESS;

	return was_caught_in_the_act ? finding->first.detected_stack : NULL;
}

const struct frame *finding_culprit_frame(const struct finding *finding)
{
	const struct stack *part = stack_own_part(finding_culprit(finding));

	if (!part || !kind_is_heap_error(finding->kind) || finding->first.predates_culprits ||
	    !finding->first.stack)
		return NULL;
	/* The C library's string functions have other names on other processors. */
	return frame_is_c_runtime(part->frame) && !part->frame->is_own ? NULL : part->frame;
}

const struct stack *finding_site_stack(const struct finding *finding)
{
	const struct stack *culprit = stack_own_part(finding_culprit(finding));

	return culprit && culprit->frame->is_own ? culprit
	                                         : stack_past_wrappers(finding_stack(finding));
}

const struct frame *finding_site(const struct finding *finding)
{
	const struct stack *stack = finding_site_stack(finding);

	return stack ? stack->frame : NULL;
}

/* All the bad accesses of one function are one bug. A bad free is told by its whole stack. */
static uint64_t culprit_identity(const struct finding *finding)
{
	const struct frame *frame = finding_culprit_frame(finding);
	const struct stack *stack = stack_own_part(finding_culprit(finding));

	if (frame && frame->function && finding->first.moment == MOMENT_ACCESS)
		return hash_text(hash_text(0, frame->function),
		                 frame->file ? lbasename(frame->file) : NULL);
	return stack ? stack->identity : 0;
}

uint64_t finding_id(const struct finding *finding)
{
	const struct example *first = &finding->first;
	const uint64_t parts[] = { first->stack ? first->stack->identity : 0,
		                   culprit_identity(finding),
		                   first->injection.stack ? first->injection.stack->identity : 0 };
	uint64_t id = hash_number(finding->kind, finding->advisory + finding->expected_death);

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		id = hash_number(id, parts[i]);
	return id;
}

static uint64_t finding_fingerprint(const struct finding *finding)
{
	uint64_t culprit = culprit_call(finding_culprit_frame(finding)).name_hash;
	struct call_path path;

	call_path_of(finding_stack(finding), &path);
	uint64_t hash = call_path_fingerprint(&path, finding_kind_name(finding->kind));

	return culprit ? hash_number(hash, culprit) : hash;
}

static void adopt_example(struct result *result, struct finding *finding,
                          const struct example *example)
{
	finding->first = *example;
	finding->first.command = pool_text(&result->pool, example->command);
	finding->first.directory = pool_text(&result->pool, example->directory);
	finding->first.rerun = pool_text(&result->pool, example->rerun);
	finding->first.injection.command = pool_text(&result->pool, example->injection.command);
	finding->fingerprint = finding_fingerprint(finding);
}

/* Does not depend on the order of the inputs, so neither does a merged report. */
static bool comes_before(const struct example *a, const struct example *b)
{
	return a->request != b->request ? a->request < b->request : a->address < b->address;
}

static void adopt_names(struct result *result, struct name_list *kept, const struct name_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		char *valid = text_as_utf8(list->names[i]);

		name_list_add(kept, pool_text(&result->pool, valid));
		free(valid);
	}
	kept->has_more |= list->has_more;
}

static void note_access(struct finding *kept, const struct example *example)
{
	uint64_t width = example->length;

	if (example->moment != MOMENT_ACCESS || !example->detected_stack)
		return;
	if (frame_is_c_runtime(example->detected_stack->frame))
		kept->accesses_in_libc = true;
	else
		kept->access_widths |=
			width && width <= WIDEST_ACCESS && !(width & (width - 1)) ? width : 1;
}

struct finding *result_add_finding(struct result *result, const struct finding *finding)
{
	uint64_t id = finding_id(finding);
	uint64_t *slot = id_map_slot(&result->finding_index, id);
	struct finding *kept = (struct finding *)*slot;

	if (!kept) {
		kept = xmalloc(sizeof *kept);
		*kept = (struct finding){ .kind = finding->kind,
			                  .advisory = finding->advisory,
			                  .expected_death = finding->expected_death,
			                  .id = id };
		*slot = (uintptr_t)kept;
		array_push(&result->findings, kept);
	}
	if (!kept->count || comes_before(&finding->first, &kept->first))
		adopt_example(result, kept, &finding->first);
	kept->count += finding->count;
	kept->bytes += finding->bytes;
	kept->indirect_count += finding->indirect_count;
	kept->indirect_bytes += finding->indirect_bytes;
	note_access(kept, &finding->first);
	adopt_names(result, &kept->tests, &finding->tests);
	adopt_names(result, &kept->labels, &finding->labels);
	leak_shape_add(&kept->shape, &finding->shape);
	return kept;
}

struct finding *result_copy_finding(struct result *result, const struct finding *finding)
{
	struct finding copy = *finding;
	const struct stack **stacks[] = { &copy.first.stack, &copy.first.free_stack,
		                          &copy.first.detected_stack, &copy.first.injection.stack };

	for (size_t i = 0; i < COUNT_OF(stacks); i++)
		*stacks[i] = pool_copy_stack(&result->pool, *stacks[i]);
	return result_add_finding(result, &copy);
}

void result_link(struct result *result, struct finding *holder, struct finding *held)
{
	if (holder == held ||
	    (*id_map_slot(&result->link_index, hash_number(holder->id, held->id)))++)
		return;
	array_push(&holder->held, held);
	array_push(&held->holders, holder);
}

void leak_shape_add(struct leak_shape *total, const struct leak_shape *part)
{
	total->held_count += part->held_count;
	total->held_bytes += part->held_bytes;
	total->rings += part->rings;
	if (!part->link_count)
		return;
	/* Runs can differ below one root, and their order must not matter. */
	int order = part->root != total->root
	                    ? ORDER(part->root, total->root)
	                    : memcmp(part->links, total->links, sizeof part->links);

	if (!total->link_count || order < 0) {
		total->root = part->root;
		total->link_count = part->link_count;
		memcpy(total->links, part->links, sizeof part->links);
	}
}

void summary_add(struct summary *total, const struct summary *part)
{
	total->allocations += part->allocations;
	total->frees += part->frees;
	total->allocated_bytes += part->allocated_bytes;
	if (part->peak_bytes > total->peak_bytes)
		total->peak_bytes = part->peak_bytes;
	total->unfreed_blocks += part->unfreed_blocks;
	total->unfreed_bytes += part->unfreed_bytes;
	total->lost_blocks += part->lost_blocks;
	total->lost_bytes += part->lost_bytes;
	total->suppressed_blocks += part->suppressed_blocks;
	total->suppressed_bytes += part->suppressed_bytes;
	total->errors += part->errors;
	total->page_guarded += part->page_guarded;
	footprint_add(&total->footprint, &part->footprint);
	total->scanned |= part->scanned;
	total->ended_by_exec |= part->ended_by_exec;
	total->ended_otherwise |= part->ended_otherwise;
}

void result_add_process(struct result *result, const struct process_result *process)
{
	result->process_count++;
	if (result->processes.count == MAX_LISTED_PROCESSES)
		return;
	struct process_result copy = *process;

	copy.command = dupargv(process->command);
	array_push(&result->processes, copy);
}

void result_add_gap(struct result *result, const char *sentence)
{
	if (result->incomplete.count == MAX_LISTED_GAPS)
		return;
	char *valid = text_as_utf8(sentence);
	const char *kept = pool_text(&result->pool, valid);

	free(valid);
	for (size_t i = 0; i < result->incomplete.count; i++)
		if (result->incomplete.items[i] == kept)
			return;
	array_push(&result->incomplete, kept);
}

void result_count_suppression(struct result *result, const struct suppression_use *use)
{
	uint64_t key = hash_number(hash_text(hash_text(0, use->name), use->file), use->line);
	uint64_t *number = id_map_slot(&result->rule_index, key);

	if (!*number) {
		array_push(&result->rules,
		           (struct suppression_use){ .name = pool_text(&result->pool, use->name),
		                                     .file = pool_text(&result->pool, use->file),
		                                     .line = use->line });
		*number = result->rules.count;
	}
	result->rules.items[*number - 1].count += use->count;
	result->rules.items[*number - 1].bytes += use->bytes;
}

const struct call_tree *result_call_tree(const struct result *result, enum weight weight,
                                         struct call_tree *spare)
{
	if (weight == WEIGHT_LEAKED) {
		for (size_t i = 0; i < result->findings.count; i++) {
			const struct finding *finding = result->findings.items[i];

			if (finding_is_leak(finding) && !finding->advisory)
				call_tree_add(spare, finding->first.stack)->weights[weight] +=
					finding->bytes;
		}
	} else if (weight == WEIGHT_LIVE && result->window) {
		for (size_t i = 0; i < result->window->groups.count; i++) {
			const struct window_group *group = &result->window->groups.items[i];

			call_tree_add(spare, group->stack)->weights[weight] +=
				group->figures.live.bytes;
		}
	} else if (result_has_profile(result)) {
		return &result->profile.calls;
	}
	return spare;
}

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "pass", "fail", "incomplete" };

	return names[verdict];
}

const char *budget_name(enum budget_kind kind)
{
	static const char *const names[BUDGET_COUNT] = { "max-leak-bytes", "max-peak",
		                                         "max-allocations" };

	return names[kind];
}

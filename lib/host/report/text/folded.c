/* Folded stacks for flame graph tools: "outer;middle;leaf 4096". */
#include "host/report/formats.h"
#include "host/report/wording.h"
#include "host/stacks/frame_text.h"
#include "host/util/text.h"

#include <inttypes.h>

/* The format has no escapes, and reads a name's trailing " 12" as a second value. */
static char *folded_name(const struct frame *frame)
{
	char *raw = frame_label(frame);
	char *name = text_for_terminal(raw);
	char *space = strrchr(name, ' ');

	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';
	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	free(raw);
	return name;
}

static void put_tree(FILE *out, const struct call_tree *tree, enum weight weight)
{
	const struct call_node *nodes = tree->nodes.items;
	char **names = xcalloc(tree->functions.count + 1, sizeof *names);
	size_t *lengths = xcalloc(tree->functions.count, sizeof *lengths);
	uint64_t *amounts = xcalloc(tree->nodes.count, sizeof *amounts);
	ARRAY(uint32_t) path = { 0 };
	ARRAY(char) line = { 0 };

	for (size_t i = 0; i < tree->functions.count; i++) {
		names[i] = folded_name(tree->functions.items[i]);
		lengths[i] = strlen(names[i]);
	}
	for (size_t i = 0; i < tree->ends.count; i++)
		amounts[tree->ends.items[i].node] += tree->ends.items[i].weights[weight];
	for (uint32_t i = 0; i < tree->nodes.count; i++) {
		if (!amounts[i])
			continue;
		for (uint32_t at = i; at || !path.count; at = nodes[at].parent)
			array_push(&path, nodes[at].function);
		for (line.count = 0; path.count;) {
			uint32_t function = path.items[--path.count];

			array_reserve(&line, line.count + lengths[function] + 1);
			memcpy(line.items + line.count, names[function], lengths[function]);
			line.count += lengths[function];
			array_push(&line, path.count ? ';' : ' ');
		}
		fwrite(line.items, 1, line.count, out);
		fprintf(out, "%" PRIu64 "\n", amounts[i]);
	}
	freeargv(names);
	free(lengths);
	free(amounts);
	array_free(&path);
	array_free(&line);
}

void write_folded(FILE *out, const struct result *result, const struct report_style *style)
{
	struct call_tree spare = { 0 };

	put_tree(out, result_call_tree(result, style->weight, &spare), style->weight);
	call_tree_free(&spare);
}

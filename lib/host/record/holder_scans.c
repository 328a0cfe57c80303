#include "host/record/holder_scans.h"

#include "host/holders/block_sites.h"
#include "host/holders/holder_tree.h"
#include "host/holders/retention.h"
#include "host/holders/root_names.h"
#include "host/trace/holders.h"
#include "host/trace/mapping_table.h"

enum {
	LOOKAHEAD = 16
};

/* All that the work needs, since the process may be gone before it is done. */
struct holder_scan {
	struct block_graph graph;
	region_array regions;
	place_array frames;
	struct trace_holders holders;
	struct trace_writer *writer;
	uint32_t process; /* in the trace */
	const char *working_folder;
	bool is_unasked;
};

static void free_scan(struct holder_scan *scan)
{
	block_graph_free(&scan->graph);
	array_free(&scan->regions);
	array_free(&scan->frames);
	holders_free(&scan->holders);
	free(scan);
}

static void find_holders(void *context)
{
	struct holder_scan *scan = context;

	if (block_graph_finish(&scan->graph)) {
		root_array roots = roots_name(&scan->graph, &scan->regions, scan->is_unasked);

		blocks_group_by_site(&scan->graph, scan->writer, &scan->frames,
		                     scan->working_folder);
		retention_find(&scan->graph, &roots, &scan->holders);
		trace_add_holders(scan->writer, scan->process, &scan->holders);
		roots_free(&roots);
	}
	free_scan(scan);
}

static void begin(struct recorder *recorder, struct process *process, const struct message *message)
{
	struct holder_scan *scan = xmalloc(sizeof *scan);
	struct graph_message fields;

	message_fields(message, &fields, sizeof fields);
	*scan = (struct holder_scan){
		.holders = { .snapshot = fields.snapshot, .time_us = recorder->time_us },
		.writer = recorder->writer,
		.process = trace_stream_process(process->stream),
		.working_folder = recorder->server.session->working_folder,
		.is_unasked = fields.is_unasked,
	};
	block_graph_begin(&scan->graph, fields.block_count);
	holder_scans_abandon(process);
	process->holder_scan = scan;
}

/* In release mode the process knows no block's stack, and perhaps not the size that was asked. */
static void look_up_block(struct address_map *map, struct graph_block *block)
{
	const struct mapped_block *known = address_map_at(map, graph_key_address(block->key));

	block->stack = known->stack;
	graph_block_set_size(block, address_map_size(map, known, graph_key_address(block->key)));
}

static void take_words(struct process *process, const struct message *message)
{
	struct block_graph *graph = &process->holder_scan->graph;
	struct graph_block *blocks = graph->blocks.items;
	size_t first = graph->blocks.count;

	block_graph_add(graph, (const uint64_t *)message->body, message->size / sizeof(uint64_t));
	for (size_t i = first; i < graph->blocks.count; i++) {
		if (process->info.mode == MODE_DEBUG || graph_key_is_piece(blocks[i].key)) {
			blocks[i].stack = numbering_get(&process->stacks, blocks[i].stack);
			continue;
		}
		if (i + LOOKAHEAD < graph->blocks.count)
			address_map_prefetch(&process->blocks,
			                     graph_key_address(blocks[i + LOOKAHEAD].key));
		look_up_block(&process->blocks, &blocks[i]);
	}
}

static void add_region(const struct process *process, struct named_region region)
{
	const char *executable = process->info.executable;

	region.place.is_executable =
		executable && region.place.module && strcmp(region.place.module, executable) == 0;
	array_push(&process->holder_scan->regions, region);
}

static void take_region(struct process *process, const struct message *message)
{
	struct root_region region;

	message_fields(message, &region, sizeof region);
	const struct module *module = region.module < process->modules.count
	                                      ? process->modules.items[region.module]
	                                      : NULL;
	struct named_region named = { region.start, region.end, region.use, region.tid,
		                      module_place(module, region.address) };

	add_region(process, named);
}

static void add_mappings(const struct recorder *recorder, const struct process *process)
{
	const struct mapping_table *table = trace_stream_mappings(process->stream);

	for (const struct trace_mapping *mapping = mapping_table_next(table, 0); mapping;
	     mapping = mapping_table_next(table, mapping->address + mapping->size)) {
		uint32_t frame = trace_added_stack(recorder->writer, mapping->stack).frame;

		if (frame)
			add_region(process,
			           (struct named_region){
					   mapping->address, mapping->address + mapping->size,
					   USE_MAPPING, 0,
					   modules_frame_place(recorder->module_table, frame) });
	}
}

static void add_frames(const struct recorder *recorder, const struct process *process)
{
	place_array *places = &process->holder_scan->frames;

	array_push(places, (struct code_place){ 0 });
	for (size_t i = 0; i < process->frames.ids.count; i++) {
		uint32_t frame = process->frames.ids.items[i];

		while (places->count <= frame)
			array_push(places, (struct code_place){ 0 });
		places->items[frame] = modules_frame_place(recorder->module_table, frame);
	}
}

void holder_scans_take(struct recorder *recorder, struct process *process,
                       const struct message *message)
{
	if (message->kind == MESSAGE_GRAPH_BEGIN && takes_events(process))
		begin(recorder, process, message);
	if (!process->holder_scan)
		return;
	if (message->kind == MESSAGE_GRAPH_WORDS) {
		take_words(process, message);
	} else if (message->kind == MESSAGE_GRAPH_REGION) {
		take_region(process, message);
	} else if (message->kind == MESSAGE_GRAPH_END) {
		add_mappings(recorder, process);
		add_frames(recorder, process);
		modules_run_later(recorder->module_table, find_holders, process->holder_scan);
		process->holder_scan = NULL;
	}
}

void holder_scans_abandon(struct process *process)
{
	if (process->holder_scan)
		free_scan(process->holder_scan);
	process->holder_scan = NULL;
}

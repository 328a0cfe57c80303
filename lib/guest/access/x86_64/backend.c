/* Sets up what the copies of x86-64 code need. */
#include "guest/access/backend.h"

#include "guest/access/native_functions.h"
#include "guest/access/x86_64/decoder.h"
#include "guest/access/x86_64/direct_tables.h"
#include "guest/access/x86_64/form_cache.h"
#include "guest/access/x86_64/indirect.h"
#include "guest/loader/dynamic.h"
#include "shared/system/glibc.h"

enum {
	LAZY_BINDER_SLOT = 2 /* in a global offset table */
};

static uintptr_t find_lazy_binder(void)
{
	for (const struct link_map *map = dynamic_first_module(); map; map = map->l_next) {
		const uintptr_t *slots = dynamic_table(map, DT_PLTGOT);

		if (slots && dynamic_value(map, DT_JMPREL) && slots[LAZY_BINDER_SLOT])
			return slots[LAZY_BINDER_SLOT];
	}
	return 0;
}

/*
 * The loader's code gets no tests, and its search for a symbol would be a quarter of what a small
 * program copies. The lazy binder saves the registers, and then calls that search.
 */
static void keep_symbol_search_native(void)
{
	struct instruction next = { .flow = FLOW_NEXT };

	for (uintptr_t pc = find_lazy_binder(); pc && next.flow == FLOW_NEXT;
	     pc = instruction_end(&next))
		if (!decode((const uint8_t *)pc, LONGEST_INSTRUCTION, pc, &next))
			return;
	if (next.flow == FLOW_CALL)
		native_functions_add(
			(struct native_function){ next.target, (const void *)next.target, false });
}

enum coverage_loss backend_start(struct session *session)
{
	if (!glibc_cpu_has_crc32_and_xsave())
		return LOSS_OLD_PROCESSOR;
	form_cache_start(session->form_cache);
	if (!decoder_start(session->decoder_path))
		return LOSS_NO_DECODER;
	if (!direct_tables_start())
		return LOSS_NO_EXECUTABLE_MEMORY;
	keep_symbol_search_native();
	indirect_prepare_arena(code_cache_arena(0));
	return LOSS_COUNT;
}

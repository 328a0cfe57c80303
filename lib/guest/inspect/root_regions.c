#include "guest/inspect/root_regions.h"

#include "guest/core/process.h"
#include "guest/loader/dynamic.h"
#include "guest/unwind/frames.h"
#include "guest/unwind/registers.h"
#include "shared/session/graph.h"
#include "shared/system/glibc.h"

enum {
	MAX_FRAMES = 1024
};

static void log_region(struct log *log, struct range range, struct root_region region)
{
	region.start = range.start;
	region.end = range.end;
	log_message(log, MESSAGE_GRAPH_REGION, &region, sizeof region, NULL);
}

static struct range bytes_at(uintptr_t start, size_t size)
{
	return (struct range){ start, start + size };
}

static uint32_t tid_of(const struct thread_position *thread)
{
	return thread->tid == process.pid ? 0 : (uint32_t)thread->tid;
}

static void log_frame(struct log *log, struct range frame, uintptr_t pc, uint32_t tid)
{
	struct root_region region = { .address = pc - 1,
		                      .use = USE_FRAME,
		                      .module = unwind_module_of((const void *)(pc - 1)),
		                      .tid = tid };

	if (region.module)
		region.address -= unwind_module_at(region.module)->bias;
	log_region(log, frame, region);
}

static void log_stack(struct log *log, const struct mapping_list *mappings,
                      const struct thread_position *thread)
{
	uintptr_t registers[REGISTER_COUNT] = { [REGISTER_RETURN] = thread->link,
		                                [REGISTER_SP] = thread->site.sp,
		                                [REGISTER_FP] = thread->site.fp };
	uintptr_t start = thread->sp;
	const struct mapping *stack = mappings_find(mappings, start);

	registers[REGISTER_PC] = thread->site.pc;
	for (int depth = 0; stack && thread->site.pc && depth < MAX_FRAMES; depth++) {
		uintptr_t pc = registers[REGISTER_PC];

		if (!unwind_frames(registers, 1))
			break;
		uintptr_t end = registers[REGISTER_SP];

		/* A signal handler may run on another stack than its caller. */
		if (range_holds(stack->range, end))
			log_frame(log, (struct range){ start, end }, pc, tid_of(thread));
		else
			stack = mappings_find(mappings, end);
		start = end;
	}
	if (stack)
		log_region(log, (struct range){ start, stack->range.end },
		           (struct root_region){ .use = USE_STACK, .tid = tid_of(thread) });
}

static void log_thread(struct log *log, const struct mapping_list *mappings,
                       const struct thread_position *thread)
{
	struct root_region region = { .use = USE_THREAD_LOCAL, .tid = tid_of(thread) };

	/* It holds the values of pthread_setspecific(), and leads to the data of later modules. */
	if (thread->descriptor)
		log_region(log, bytes_at(thread->descriptor, GLIBC_MOST_DESCRIPTOR_BYTES), region);
	/* It may be a global, and has the registers of every snapshot so far. */
	region.use = USE_STACK;
	log_region(log, bytes_at(thread->signal_stack, thread->signal_stack_size), region);
	region.use = USE_REGISTERS;
	log_region(log, bytes_at((uintptr_t)thread, sizeof *thread), region);
	log_region(log, thread->vectors, region);
	log_stack(log, mappings, thread);
}

/* The data lies at the same distance from each thread's descriptor. The first thread is this one.
 */
static void log_thread_data(struct log *log, const struct stopped_threads *world,
                            struct range own_data, uint32_t module)
{
	const struct thread_position *threads = world->threads.items;

	for (size_t i = 0; own_data.start && i < world->threads.count; i++) {
		uintptr_t start = own_data.start + threads[i].descriptor - threads[0].descriptor;

		if (threads[i].descriptor)
			log_region(log, bytes_at(start, own_data.end - own_data.start),
			           (struct root_region){ .address = start,
			                                 .use = USE_THREAD_LOCAL,
			                                 .module = module,
			                                 .tid = tid_of(&threads[i]) });
	}
}

static void log_module(struct log *log, const struct stopped_threads *world,
                       const struct link_map *map, const void *tls_field)
{
	size_t count = 0;
	const ElfW(Phdr) *segments = dynamic_segments(map, &count);
	struct root_region region = { .address = map->l_addr,
		                      .use = USE_GLOBALS,
		                      .module = unwind_module_of(map->l_ld) };

	for (const ElfW(Phdr) *segment = segments; count--; segment++) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
			log_region(log, bytes_at(map->l_addr + segment->p_vaddr, segment->p_memsz),
			           region);
		else if (segment->p_type == PT_TLS)
			log_thread_data(
				log, world,
				bytes_at(glibc_static_tls(map, tls_field), segment->p_memsz),
				region.module);
	}
}

void root_regions_log(struct log *log, const struct root_sources *roots)
{
	const struct stopped_threads *world = roots->world;
	const void *tls_field = dynamic_find(glibc_object().map, GLIBC_TLS_OFFSET_SYMBOL);
	struct range own_stack;

	/* The scan copies the kernel's pointers there. */
	if (pages_next((uintptr_t)&own_stack, &own_stack))
		log_region(log, own_stack, (struct root_region){ .use = USE_KERNEL });
	for (size_t i = 0; i < world->threads.count; i++)
		log_thread(log, roots->mappings, &world->threads.items[i]);
	for (const struct link_map *map = dynamic_first_module(); map && !glibc_is_unloading();
	     map = map->l_next)
		log_module(log, world, map, tls_field);
}

#include "guest/access/x86_64/stack_load.h"

#include "guest/access/code_regions.h"
#include "guest/access/x86_64/decoder.h"
#include "guest/access/x86_64/emitter.h"
#include "shared/system/kernel.h"

static uintptr_t register_value(const struct gate_frame *frame, uint8_t reg)
{
	return reg == RSP ? (uintptr_t)(frame + 1) : gate_frame_register(frame, reg);
}

/* 0 if the instruction has changed, or is going to fault. */
static uintptr_t new_stack_pointer(const struct gate_frame *frame)
{
	uintptr_t pc = gate_frame_pc(frame);
	struct code_region region;
	struct instruction load;

	if (code_regions_find(pc, &region) != REGION_FOUND ||
	    !decode((const uint8_t *)pc, region.range.end - pc, pc, &load) ||
	    !load.loads_stack_pointer)
		return 0;
	uintptr_t value = register_value(frame, load.operand.base);

	if (!load.operand_is_memory)
		return value;
	value += (register_value(frame, load.operand.index) << load.operand.scale_log2) +
	         (uintptr_t)load.operand.displacement;
	const uintptr_t *slot = (const uintptr_t *)(load.rip_offset ? load.target : value);

	return kernel_can_read(slot, sizeof *slot) ? *slot : 0;
}

void stack_load_check(void *stack_load)
{
	struct stack_load *load = stack_load;
	uintptr_t now = register_value(load->frame, RSP);
	uintptr_t next = new_stack_pointer(load->frame);
	/* Most only drop a frame, and the kernel need not be asked. */
	bool is_near = next - now + PAGE_BYTES < 2 * (uintptr_t)PAGE_BYTES;

	load->switches_stack = next && !is_near && code_regions_lie_apart(now, next - 1);
	if (!load->switches_stack)
		transfer_set_target(load->site, load->site + sizeof(int32_t));
}

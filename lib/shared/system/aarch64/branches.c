#include "shared/system/aarch64/branches.h"

/* An instruction is of a kind if its bits under the kind's mask are the kind's. */
#define IS(instruction, KIND) (((instruction)&KIND##_MASK) == KIND##_BITS)

#define B_MASK 0xFC000000U
#define B_BITS 0x14000000U
#define BL_MASK B_MASK
#define BL_BITS 0x94000000U
#define BR_MASK 0xFFFFFC1FU
#define BR_BITS 0xD61F0000U
#define BLR_MASK 0xFEFFF000U /* also those that authenticate their target */
#define BLR_BITS 0xD63F0000U
#define ADRP_MASK 0x9F000000U
#define ADRP_BITS 0x90000000U
#define LDR_MASK 0xFFC00000U /* 64 bits, from an unsigned offset */
#define LDR_BITS 0xF9400000U
#define ADD_TO_X16_MASK 0xFFC003FFU
#define ADD_TO_X16_BITS 0x91000210U
#define MOV_TO_X16_MASK 0xFFE0FFFFU
#define MOV_TO_X16_BITS 0xAA0003F0U
#define MOV_X1_X2_MASK 0xFFFFFFFFU
#define MOV_X1_X2_BITS 0xAA0203E1U
#define HINT_MASK 0xFFFFF01FU /* nop, bti and autia1716 among them */
#define HINT_BITS 0xD503201FU

enum {
	ADRP_PAGE = 4096
};

static unsigned target_register(uint32_t instruction)
{
	return instruction & 31;
}

static unsigned base_register(uint32_t instruction)
{
	return instruction >> 5 & 31;
}

static struct branch direct_branch(const uint32_t *code)
{
	return (struct branch){ (uintptr_t)(code + ((int32_t)(*code << 6) >> 6)), false };
}

/* The word that an adrp and an ldr load. */
static struct branch loaded_slot(const uint32_t *code)
{
	if (!IS(code[0], ADRP) || !IS(code[1], LDR) ||
	    base_register(code[1]) != target_register(code[0]))
		return (struct branch){ 0 };
	intptr_t pages = ((int32_t)(code[0] << 8) >> 13) * 4L + (code[0] >> 29 & 3);
	uintptr_t page = ((uintptr_t)code / ADRP_PAGE + (uintptr_t)pages) * ADRP_PAGE;

	return (struct branch){ page + (code[1] >> 10 & 0xFFF) * sizeof(void *), true };
}

struct branch cpu_call_before(const uint8_t *pc)
{
	const uint32_t *call = (const uint32_t *)pc - 1;

	if (IS(*call, BL))
		return direct_branch(call);
	if (IS(*call, BLR) && base_register(*call) == target_register(call[-1]))
		return loaded_slot(call - 2);
	return (struct branch){ 0 };
}

struct branch cpu_forwarding_jump(const uint8_t *code)
{
	const uint32_t *at = (const uint32_t *)code;

	at += IS(*at, HINT);
	at += IS(*at, MOV_X1_X2);
	if (IS(*at, B))
		return direct_branch(at);
	struct branch slot = loaded_slot(at);

	if (!slot.is_slot)
		return slot;
	at += 2;
	at += IS(*at, ADD_TO_X16) || IS(*at, MOV_TO_X16);
	at += IS(*at, HINT);
	return IS(*at, BR) ? slot : (struct branch){ 0 };
}

bool cpu_follows_call(const uint8_t *pc)
{
	const uint32_t *call = (const uint32_t *)pc - 1;

	return (uintptr_t)pc % sizeof *call == 0 && (IS(*call, BL) || IS(*call, BLR));
}

void *cpu_follow_stub(const void *function)
{
	struct branch jump = cpu_forwarding_jump(function);

	return jump.is_slot ? *(void *const *)jump.address : (void *)function;
}

#include "guest/unwind/memo.h"

#include <string.h>
#include <sys/param.h>

void memo_clear(struct memo *memo)
{
	if (memo->check_count)
		memset(memo->entries, 0, sizeof memo->entries);
	memo->check_count = 0;
}

void memo_add(struct memo *memo, struct memo_entry *memo_slot, struct memo_entry entry,
              const struct check *checks, size_t count)
{
	size_t padded = ROUND_UP(count, MEMO_STRIDE);

	if (!count || padded / MEMO_STRIDE > UINT8_MAX)
		return;
	/* Starting afresh also lets a new phase of the program take the best places. */
	if (memo->check_count + padded > MEMO_CHECKS) {
		memo_clear(memo);
		return;
	}
	entry.first_check = (uint16_t)memo->check_count;
	entry.strides = (uint8_t)(padded / MEMO_STRIDE);
	for (size_t i = 1; i <= padded; i++)
		memo->checks[memo->check_count++] = checks[count - MIN(i, count)];
	*memo_slot = entry;
}

/* Hashes one block again and again with xxHash: nearly every instruction is next to a load. */
#define XXH_INLINE_ALL
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
	BYTES = 1 << 18,
	ROUNDS = 6000
};

int main(void)
{
	unsigned char *block = calloc(BYTES, 1);
	XXH64_hash_t hash = 0;

	for (size_t round = 0; round < ROUNDS; round++) {
		size_t size = BYTES - round;

		hash = XXH32(block, size, (XXH32_hash_t)hash);
		hash = XXH64(block, size, hash);
		hash = XXH3_64bits_withSeed(block, size, hash);
		block[hash % BYTES] = (unsigned char)round;
	}
	printf("%016llx\n", (unsigned long long)hash);
	free(block);
	return 0;
}

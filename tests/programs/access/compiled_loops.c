/* What compilers vectorise or widen, on blocks of every small size, whose data equals the marks. */
#include "excess.h"

#include <stdint.h>

#define APART __attribute__((noinline)) static

struct colour {
	unsigned char red, green, blue;
};

APART unsigned long mix(unsigned char *bytes, int *numbers, struct colour *colours, size_t count)
{
	unsigned long sum = 0;

	for (size_t i = 0; i < count; i++)
		bytes[i] = i & 1 ? 0xFD : 0xDD;
	for (size_t i = 0; i < count; i++)
		numbers[i] = (int)(bytes[count - 1 - i] * 0x01010101U);
	for (size_t i = 0; i < count; i++)
		if (bytes[i] == 0xDD)
			numbers[i] = (int)i;
	for (size_t i = 0; i < count; i++)
		colours[i] = (struct colour){ bytes[i], 0xDD, 0xFD };
	for (size_t i = 0; i < count; i++)
		sum += colours[i].red * colours[i].blue + numbers[(unsigned)numbers[i] % count];
	return sum;
}

STEP(loops)
{
	for (size_t count = 1; count < 150; count++) {
		unsigned char *bytes = malloc(count);
		int *numbers = malloc(count * sizeof *numbers);
		struct colour *colours = malloc(count * sizeof *colours);

		printf("%lx\n", mix(bytes, numbers, colours, count));
		free(bytes);
		free(numbers);
		free(colours);
	}
}

APART size_t length_by_words(const char *text)
{
	for (size_t at = 0;; at += 8) {
		uint64_t word = *(const uint64_t *)(text + at);
		uint64_t zeros = (word - 0x0101010101010101) & ~word & 0x8080808080808080;

		if (zeros)
			return at + __builtin_ctzll(zeros) / 8;
	}
}

APART size_t length_by_vectors(const char *text)
{
	typedef char vector __attribute__((vector_size(16)));

	for (size_t at = 0;; at += sizeof(vector)) {
		vector bytes = *(const volatile vector *)(text + at);

		for (size_t i = 0; i < sizeof bytes; i++)
			if (!bytes[i])
				return at + i;
	}
}

STEP(aligned_scans_end_outside)
{
	for (size_t length = 0; length < 70; length++) {
		char *text = memset(calloc(length + 1, 1), 0xFD, length);

		CHECK(length_by_words(text) == length && length_by_vectors(text) == length);
		free(text);
	}
	READ_AT_EDGE(); /* finds overflow */
}

/*
 * app BUG COUNT EXCESS commits one classic bug on a block of COUNT elements of type ELEMENT, going
 * EXCESS elements too far. With an EXCESS of 0 each is its own corrected twin. The comments mark
 * the lines that a finding must name.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

struct row {
	long key, value, flags;
};

#ifndef ELEMENT
#define ELEMENT char
#endif
#ifndef LAST_FIELD
#define LAST_FIELD ELEMENT
#endif
typedef ELEMENT element;
typedef LAST_FIELD field;

#ifdef WIDE
#define copy_text(to, from) wcscpy((wchar_t *)(to), (wchar_t *)(from))
#define append_text(to, from, room) wcsncat((wchar_t *)(to), (wchar_t *)(from), room)
#define format_text(to, room, from) swprintf((wchar_t *)(to), room, L"%ls", (wchar_t *)(from))
#define print_text(text) printf("%.8ls\n", (wchar_t *)(text))
#else
#define copy_text(to, from) strcpy((char *)(to), (char *)(from))
#define append_text(to, from, room) strncat((char *)(to), (char *)(from), room)
#define format_text(to, room, from) snprintf((char *)(to), room, "%s", (char *)(from))
#define print_text(text) printf("%.8s\n", (char *)(text))
#endif

static long count, excess;
/* A text of count + excess elements, its terminator included. */
static element source[1 << 16];
/* Not static, so that the optimiser keeps the reads that fill it. */
element sink[1 << 16];

/* As the start of any real test binary: thousands of blocks, each from a stack of its own. */
__attribute__((noinline)) static void warm_up(int depth)
{
	free(malloc(24 + depth));
	if (depth) {
		warm_up(depth - 1);
		warm_up(depth - 1);
	}
}

static element *new_block(void)
{
	element *block = malloc(count * sizeof *block); /* allocation */

	memset(block, 0, count * sizeof *block);
	return block;
}

static void overflow_loop(element *block)
{
	for (long i = 0; i < count + excess; i++)
		block[i] = source[i]; /* culprit */
	free(block);
}

static void overflow_memcpy(element *block)
{
	memcpy(block, source, (count + excess) * sizeof *block); /* culprit */
	free(block);
}

static void overflow_strcpy(element *block)
{
	copy_text(block, source); /* culprit */
	free(block);
}

static void overflow_strncat(element *block)
{
	append_text(block, source, count + excess); /* culprit */
	free(block);
}

static void overflow_snprintf(element *block)
{
	format_text(block, count + excess, source); /* culprit */
	free(block);
}

static void overread_loop(element *block)
{
	for (long i = 0; i < count + excess; i++)
		sink[i] = block[i]; /* culprit */
	free(block);
}

static void overread_memcpy(element *block)
{
	memcpy(sink, block, (count + excess) * sizeof *block); /* culprit */
	free(block);
}

static void underflow_loop(element *block)
{
	for (long i = count - 1; i >= -excess; i--)
		block[i] = source[0]; /* culprit */
	free(block);
}

static void underflow_memcpy(element *block)
{
	memcpy(block - excess, source, (count + excess) * sizeof *block); /* culprit */
	free(block);
}

static void underflow_strcpy(element *block)
{
	copy_text(block - excess, source); /* culprit */
	free(block);
}

static void underread_loop(element *block)
{
	for (long i = count - 1; i >= -excess; i--)
		sink[i + excess] = block[i]; /* culprit */
	free(block);
}

/* These two skip most of an element, and would land in a live neighbour if guards were narrow. */
static void overflow_last_field(element *block)
{
	element *neighbour = new_block();

	((field *)&block[count + excess])[-1] = 1; /* culprit */
	free(block);
	free(neighbour);
}

static void overread_last_field(element *block)
{
	element *neighbour = new_block();

	*(field *)sink = ((field *)&block[count + excess])[-1]; /* culprit */
	free(block);
	free(neighbour);
}

static void free_if(long condition, element *block)
{
	if (condition)
		free(block);
}

static void read_freed(element *block)
{
	free_if(excess, block);
	sink[0] = block[count / 2]; /* culprit */
	free_if(!excess, block);
}

static void read_long_after_free(element *block)
{
	free_if(excess, block);
	for (int i = 0; i < 1000; i++)
		free(malloc(20000));
	element *successor = new_block();

	sink[0] = block[count / 2]; /* culprit */
	free_if(!excess, block);
	free(successor);
}

static void write_freed(element *block)
{
	free_if(excess, block);
	block[count / 2] = source[0]; /* culprit */
	free_if(!excess, block);
}

static void print_freed(element *block)
{
	free_if(excess, block);
	print_text(block); /* culprit */
	free_if(!excess, block);
}

static element *filled(element *block)
{
	block[0] = source[0];
	free_if(excess, block);
	return block;
}

static void read_returned(element *block)
{
	sink[0] = *filled(block); /* culprit */
	free_if(!excess, block);
}

static void free_twice(element *block)
{
	free_if(excess, block);
	free(block); /* culprit */
}

static void free_stack(element *block)
{
	element local[4];

	free(excess ? local : NULL); /* culprit */
	free(block);
}

static void free_static(element *block)
{
	free(excess ? sink : NULL); /* culprit */
	free(block);
}

static void free_interior(element *block)
{
	free(block + excess); /* culprit */
	free_if(excess, block);
}

#define BUG(name)                                                                                  \
	if (strcmp(argv[1], #name) == 0)                                                           \
	name(new_block())

int main(int argc, char **argv)
{
	count = atol(argv[2]);
	excess = atol(argv[3]);
	for (long i = 0; i < count + excess - 1; i++)
		*(char *)&source[i] = 'A';
	warm_up(11);
	BUG(overflow_loop);
	BUG(overflow_memcpy);
	BUG(overflow_strcpy);
	BUG(overflow_strncat);
	BUG(overflow_snprintf);
	BUG(overread_loop);
	BUG(overread_memcpy);
	BUG(underflow_loop);
	BUG(underflow_memcpy);
	BUG(underflow_strcpy);
	BUG(underread_loop);
	BUG(overflow_last_field);
	BUG(overread_last_field);
	BUG(read_long_after_free);
	BUG(read_freed);
	BUG(write_freed);
	BUG(print_freed);
	BUG(read_returned);
	BUG(free_twice);
	BUG(free_stack);
	BUG(free_static);
	BUG(free_interior);
	puts("went on");
	return 0;
}

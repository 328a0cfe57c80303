/*
 * Runs the sequences that random_code_test.c has written, and prints for each a hash of the
 * registers, flags and memory. Its arguments may be "generated", "timer" and "stray".
 */
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

enum {
	ROUNDS = 200,
	PAGE = 64 << 10,
	BLOCK_BYTES = 4096,
	DATA_BYTES = 256,
#ifdef __x86_64__
	REGISTERS = 16,
	TIMER_MICROSECONDS = 100,
	STATUS_FLAGS = 0x8D5
#else
	REGISTERS = 31,
	TIMER_MICROSECONDS = 2000, /* an emulator must get on between two signals */
	STATUS_FLAGS = 0xFU << 28
#endif
};

/* The sequences know this layout. */
struct machine {
	uint64_t registers[REGISTERS], flags, vectors[4][2];
	uint8_t *block;
	uint8_t data[DATA_BYTES];
};

extern uint8_t code_start[], code_end[];
extern const uint32_t sequence_offsets[], far_offset;
extern struct machine near_data;

static uint64_t seed = 1;

static void fill(void *memory, size_t size)
{
	for (uint8_t *byte = memory; size--; byte++) {
		seed = seed * 6364136223846793005U + 1442695040888963407U;
		*byte = seed >> 61 ? seed >> 32 : 0xDD | (seed >> 32 & 0x20);
	}
}

static uint64_t add_to_hash(uint64_t hash, const void *memory, size_t size)
{
	for (size_t i = 0; i < size / 8; i++)
		hash = (hash ^ hash >> 29 ^ ((const uint64_t *)memory)[i]) * 0x9E3779B97F4A7C15U;
	return hash;
}

static void *map(void *at, size_t size, int protection, int flags)
{
	void *mapped = mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	if (mapped == MAP_FAILED)
		abort();
	return mapped;
}

/* Moves the code to memory of no module, and its data along with it. */
static uint8_t *generate(void)
{
	size_t span = far_offset + PAGE;
	uint8_t *code = map(NULL, span, PROT_NONE, MAP_NORESERVE);

	munmap(code + far_offset, PAGE);
	map(code, (uint8_t *)(&near_data + 1) - code_start, PROT_READ | PROT_WRITE | PROT_EXEC,
	    MAP_FIXED);
	memcpy(code, code_start, code_end - code_start);
	__builtin___clear_cache((char *)code, (char *)code + (code_end - code_start));
	return code;
}

static void ignore(int number)
{
}

static void write_past_a_block(void)
{
	volatile char *block = malloc(5);

	block[5] = 0;
	free((char *)block);
}

static uint64_t run(void (*sequence)(void), struct machine *machine, uint8_t *far_data)
{
	uint8_t *block = malloc(BLOCK_BYTES);
	uint64_t hash = 0;

	fill(machine, sizeof *machine);
	fill(far_data, DATA_BYTES);
	fill(block, BLOCK_BYTES);
	machine->block = block;
	for (int round = 0; round < ROUNDS; round++) {
		/* Registers would otherwise soon settle, and every round take one path. */
		fill(&machine->registers[round % REGISTERS], 8);
		machine->flags &= STATUS_FLAGS;
		sequence();
		hash = add_to_hash(hash, machine, offsetof(struct machine, block));
	}
	hash = add_to_hash(hash, machine->data, DATA_BYTES);
	hash = add_to_hash(hash, far_data, DATA_BYTES);
	hash = add_to_hash(hash, block, BLOCK_BYTES);
	free(block);
	return hash;
}

int main(int argc, char **argv)
{
	uint8_t *code = code_start;

	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "generated") == 0)
			code = generate();
		if (strcmp(argv[i], "stray") == 0)
			write_past_a_block();
		if (strcmp(argv[i], "timer") == 0) {
			signal(SIGALRM, ignore);
			setitimer(ITIMER_REAL,
			          &(struct itimerval){ { 0, TIMER_MICROSECONDS },
			                               { 0, TIMER_MICROSECONDS } },
			          NULL);
		}
	}
	void *machine = code + ((uint8_t *)&near_data - code_start);
	void *far_data = map(code + far_offset, PAGE, PROT_READ | PROT_WRITE, MAP_FIXED_NOREPLACE);

	for (int i = 0; sequence_offsets[i]; i++)
		printf("sequence_%d %016lx\n", i,
		       run((void (*)(void))(code + sequence_offsets[i]), machine, far_data));
	return 0;
}

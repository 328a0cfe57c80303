/* The recorder's help with a growing heap: pages become resident, and no byte changes. */
#include "support/shell.h"

#include "host/record/prefaulter.h"
#include "host/util/worker_thread.h"

#include <sys/mman.h>
#include <unistd.h>

enum page {
	UNTOUCHED,
	IN_USE,
	UNMAPPED,
	PAGE_COUNT
};

static void a_page_becomes_resident_and_keeps_its_bytes(void **state)
{
	size_t size = (size_t)getpagesize();
	struct prefaulter prefaulter = { 0 };
	unsigned char residence = 0;

	(void)state;
	if (usable_processors() < 2)
		skip();
	char *pages = mmap(NULL, PAGE_COUNT * size, PROT_READ | PROT_WRITE,
	                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	pages[IN_USE * size] = 'x';
	munmap(pages + UNMAPPED * size, size);
	for (size_t page = PAGE_COUNT; page--;)
		prefaulter_add(&prefaulter, (uint32_t)getpid(), (uintptr_t)(pages + page * size));
	prefaulter_stop(&prefaulter);
	assert_int_equal(mincore(pages + UNTOUCHED * size, size, &residence), 0);
	assert_true(residence & 1);
	assert_int_equal(pages[UNTOUCHED * size], 0);
	assert_int_equal(pages[IN_USE * size], 'x');
	munmap(pages, UNMAPPED * size);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_page_becomes_resident_and_keeps_its_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

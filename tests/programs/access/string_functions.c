/*
 * libc's functions of memory and strings, each on just as many elements as a block has. It prints
 * what they give and write. Built with _FORTIFY_SOURCE, it calls the fortified forms.
 */
#include "excess.h"

#include <locale.h>
#include <stdint.h>
#include <sys/mman.h>
#include <wchar.h>

enum {
	LENGTH = 13
};

/* The compiler knows a size that is too big, so a fortified form is called, and has no objection.
 */
__attribute__((alloc_size(1), noipa)) static void *claim(size_t size, void *block)
{
	return block;
}

static locale_t c_locale(void)
{
	return newlocale(LC_ALL_MASK, "C", NULL);
}

static void show(const void *bytes, size_t size)
{
	unsigned sum = 0;

	for (size_t i = 0; i < size; i++)
		sum = sum * 31 + ((const unsigned char *)bytes)[i];
	printf(" %x", sum);
}

/* The size of a wide comparison's result depends on where its arguments lie. */
static int sign_of(int order)
{
	return (order > 0) - (order < 0);
}

/* Where a result points, in a form that is the same in every run. */
#define AT(result) offset_in(result, (void *[]){ full, string, empty, room, text })

static long offset_in(const void *result, void *const arrays[5])
{
	size_t nearest = -1;

	for (int i = 0; result && i < 5; i++)
		if ((size_t)((const char *)result - (char *)arrays[i]) < nearest)
			nearest = (const char *)result - (char *)arrays[i];
	return (long)nearest;
}

/*
 * `full` has no terminator, and `string` has one only without the bug. `text` is a string that
 * takes `count` elements. It and `room` are not in the heap.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): one argument is a type */
#define TRY(type, call)                                                                            \
	size_t count = LENGTH + excess;                                                            \
	type *full = claim(400, calloc(LENGTH, sizeof(type)));                                     \
	type *string = calloc(LENGTH, sizeof(type));                                               \
	type *empty = claim(400, calloc(LENGTH, sizeof(type)));                                    \
	type text[100] = { 0 };                                                                    \
	type room[100] = { 0 };                                                                    \
                                                                                                   \
	for (size_t i = 0; i < LENGTH; i++) {                                                      \
		text[i] = string[i] = i < count - 1 ? 'a' : 0;                                     \
		full[i] = i < LENGTH - 1 || excess ? 'a' : 'A';                                    \
	}                                                                                          \
	printf("%s %ld", __func__, (long)(call));                                                  \
	show(full, LENGTH * sizeof(type));                                                         \
	show(empty, LENGTH * sizeof(type));                                                        \
	show(room, sizeof room);                                                                   \
	puts("");                                                                                  \
	free(full);                                                                                \
	free(string);                                                                              \
	free(empty)
/* NOLINTEND(bugprone-macro-parentheses) */
#define NARROW(call) TRY(char, call)
#define WIDE(call) TRY(wchar_t, call)

/* clang-format off */
STEP(memcpy_to) { NARROW(AT(memcpy(full, text, count))); } /* finds overflow */
STEP(memcpy_from) { NARROW(AT(memcpy(room, full, count))); } /* finds overflow */
STEP(memmove_to) { NARROW(AT(memmove(full, text, count))); } /* finds overflow */
STEP(memmove_from) { NARROW(AT(memmove(room, full, count))); } /* finds overflow */
STEP(mempcpy_to) { NARROW(AT(mempcpy(full, text, count))); } /* finds overflow */
STEP(mempcpy_from) { NARROW(AT(mempcpy(room, full, count))); } /* finds overflow */
STEP(bcopy) { NARROW((bcopy(text, full, count), 0)); } /* finds overflow */
STEP(bzero) { NARROW((bzero(full, count), 0)); } /* finds overflow */
STEP(explicit_bzero) { NARROW((explicit_bzero(full, count), 0)); } /* finds overflow */
STEP(memccpy) { NARROW(AT(memccpy(full, text, 'z', count))); } /* finds overflow */
STEP(memset) { NARROW(AT(memset(full, 1, count))); } /* finds overflow */
STEP(memcmp) { NARROW(memcmp(full, text, count)); } /* finds overflow */
STEP(bcmp) { NARROW(bcmp(text, full, count)); } /* finds overflow */
STEP(memchr) { NARROW(AT(memchr(full, 'z', count))); } /* finds overflow */
STEP(memrchr) { NARROW(AT(memrchr(full, 'z', count))); } /* finds overflow */
STEP(rawmemchr) { NARROW(AT(rawmemchr(string, 0))); } /* finds overflow */
STEP(memmem) { NARROW(AT(memmem(full, count, "z", 1))); } /* finds overflow */
STEP(strlen) { NARROW(strlen(string)); } /* finds overflow */
STEP(strnlen) { NARROW(strnlen(full, count)); } /* finds overflow */
STEP(strcpy_to) { NARROW(AT(strcpy(empty, text))); } /* finds overflow */
STEP(strcpy_from) { NARROW(AT(strcpy(room, string))); } /* finds overflow */
STEP(stpcpy_to) { NARROW(AT(stpcpy(empty, text))); } /* finds overflow */
STEP(stpcpy_from) { NARROW(AT(stpcpy(room, string))); } /* finds overflow */
STEP(strcat_to) { NARROW(AT(strcat(empty, text))); } /* finds overflow */
STEP(strcat_from) { NARROW(AT(strcat(room, string))); } /* finds overflow */
STEP(strncpy_to) { NARROW(AT(strncpy(full, "a", count))); } /* finds overflow */
STEP(strncpy_from) { NARROW(AT(strncpy(room, full, count))); } /* finds overflow */
STEP(stpncpy_to) { NARROW(AT(stpncpy(full, "a", count))); } /* finds overflow */
STEP(stpncpy_from) { NARROW(AT(stpncpy(room, full, count))); } /* finds overflow */
STEP(strncat_to) { NARROW(AT(strncat(empty, text, count - 1))); } /* finds overflow */
STEP(strncat_from) { NARROW(AT(strncat(room, full, count))); } /* finds overflow */
STEP(strcmp) { NARROW(strcmp(string, text)); } /* finds overflow */
STEP(strncmp) { NARROW(strncmp(text, full, count)); } /* finds overflow */
STEP(strchr) { NARROW(AT(strchr(string, 'z'))); } /* finds overflow */
STEP(strrchr) { NARROW(AT(strrchr(string, 'a'))); } /* finds overflow */
STEP(strcasecmp) { NARROW(strcasecmp(string, text)); } /* finds overflow */
STEP(strncasecmp) { NARROW(strncasecmp(full, text, count)); } /* finds overflow */
STEP(strspn) { NARROW(strspn(string, "ab")); } /* finds overflow */
STEP(strcspn) { NARROW(strcspn(string, "yz")); } /* finds overflow */
STEP(strpbrk) { NARROW(AT(strpbrk(string, "yz"))); } /* finds overflow */
STEP(strstr) { NARROW(AT(strstr(string, "yz"))); } /* finds overflow */
STEP(wcslen) { WIDE(wcslen(string)); } /* finds overflow */
STEP(wcsnlen) { WIDE(wcsnlen(full, count)); } /* finds overflow */
STEP(wcscpy_to) { WIDE(AT(wcscpy(empty, text))); } /* finds overflow */
STEP(wcscpy_from) { WIDE(AT(wcscpy(room, string))); } /* finds overflow */
STEP(wcpcpy_to) { WIDE(AT(wcpcpy(empty, text))); } /* finds overflow */
STEP(wcpcpy_from) { WIDE(AT(wcpcpy(room, string))); } /* finds overflow */
STEP(wcscat_to) { WIDE(AT(wcscat(empty, text))); } /* finds overflow */
STEP(wcscat_from) { WIDE(AT(wcscat(room, string))); } /* finds overflow */
STEP(wcsncpy_to) { WIDE(AT(wcsncpy(full, L"a", count))); } /* finds overflow */
STEP(wcsncpy_from) { WIDE(AT(wcsncpy(room, full, count))); } /* finds overflow */
STEP(wcpncpy_to) { WIDE(AT(wcpncpy(full, L"a", count))); } /* finds overflow */
STEP(wcpncpy_from) { WIDE(AT(wcpncpy(room, full, count))); } /* finds overflow */
STEP(wcsncat_to) { WIDE(AT(wcsncat(empty, text, count - 1))); } /* finds overflow */
STEP(wcsncat_from) { WIDE(AT(wcsncat(room, full, count))); } /* finds overflow */
STEP(wcscmp) { WIDE(sign_of(wcscmp(string, text))); } /* finds overflow */
STEP(wcsncmp) { WIDE(sign_of(wcsncmp(text, full, count))); } /* finds overflow */
STEP(wcschr) { WIDE(AT(wcschr(string, 'z'))); } /* finds overflow */
STEP(wcsrchr) { WIDE(AT(wcsrchr(string, 'a'))); } /* finds overflow */
STEP(wcscasecmp) { WIDE(wcscasecmp(string, text)); } /* finds overflow */
STEP(wcsncasecmp) { WIDE(wcsncasecmp(full, text, count)); } /* finds overflow */
STEP(wcsspn) { WIDE(wcsspn(string, L"ab")); } /* finds overflow */
STEP(wcscspn) { WIDE(wcscspn(string, L"yz")); } /* finds overflow */
STEP(wcspbrk) { WIDE(AT(wcspbrk(string, L"yz"))); } /* finds overflow */
STEP(wcsstr) { WIDE(AT(wcsstr(string, L"yz"))); } /* finds overflow */
STEP(strchrnul) { NARROW(AT(strchrnul(string, 'z'))); } /* finds overflow */
STEP(strspn_set) { NARROW(strspn("ab", string)); } /* finds overflow */
STEP(strstr_sought) { NARROW(AT(strstr(text, string))); } /* finds overflow */
STEP(strcasecmp_l) { NARROW(strcasecmp_l(string, text, c_locale())); } /* finds overflow */
STEP(strncasecmp_l) { NARROW(strncasecmp_l(full, text, count, c_locale())); } /* finds overflow */
STEP(strdup) { NARROW((free(strdup(string)), 0)); } /* finds overflow */
STEP(strndup) { NARROW((free(strndup(full, count)), 0)); } /* finds overflow */
STEP(wmemset) { WIDE(AT(wmemset(full, 1, count))); } /* finds overflow */
STEP(wmemcmp) { WIDE(sign_of(wmemcmp(full, text, count))); } /* finds overflow */
STEP(wmemchr) { WIDE(AT(wmemchr(full, 'z', count))); } /* finds overflow */
STEP(wmemcpy) { WIDE(AT(wmemcpy(full, text, count))); } /* finds overflow */
STEP(wmemmove) { WIDE(AT(wmemmove(room, full, count))); } /* finds overflow */

/* A limit beyond the block is no fault, if the function stops inside it. */
STEP(memchr_stops) { NARROW(AT(memchr(full, 'a', 99))); }
STEP(strchr_stops) { NARROW(AT(strchr(full, 'a'))); }
STEP(strncmp_stops) { NARROW(strncmp(full, "ab", 99) < 0); }
STEP(strnlen_stops) { NARROW(strnlen(empty, 99)); }
STEP(strncpy_stops) { NARROW(AT(strncpy(room, empty, 30))); }
STEP(copies_nothing) { NARROW(AT(memcpy(full + LENGTH, text, 0))); }
/* clang-format on */

/* Short strings in `page` and in a big block. What follows `page` cannot be read. */
static void use_strings_before_hole(char *page)
{
	size_t size = getpagesize();
	char *block = calloc(3, size / 2);

	CHECK(mprotect(page + size, size, PROT_NONE) == 0);
	strcpy(page, strcpy(block, "text"));
	CHECK(!strcmp(page, block) && !strcmp(block, page) && !strncmp(page, block, SIZE_MAX));
	CHECK(!strcasecmp(page, block) && !strcasecmp_l(page, block, c_locale()));
	CHECK(strchr(page, 'x') && strrchr(page, 't') && strstr(page, block) &&
	      strspn(block, page));
	wchar_t *wide = wcscpy((wchar_t *)page, wcscpy((wchar_t *)block, L"text"));

	CHECK(!wcscmp(wide, (wchar_t *)block) && wcschr(wide, 'x'));
	CHECK(mprotect(page + size, size, PROT_READ | PROT_WRITE) == 0);
	free(block);
}

STEP(before_hole_in_mapping)
{
	use_strings_before_hole(mmap(NULL, 2 * getpagesize(), PROT_READ | PROT_WRITE,
	                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

STEP(before_hole_in_block)
{
	char *pages = aligned_alloc(getpagesize(), 2 * getpagesize());

	use_strings_before_hole(pages);
	free(pages);
}

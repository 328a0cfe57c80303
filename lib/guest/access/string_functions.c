#undef _FORTIFY_SOURCE
#include "guest/access/string_functions.h"

#include "guest/access/access.h"
#include "guest/access/native_functions.h"
#include "guest/access/range_check.h"
#include "guest/loader/dynamic.h"
#include "shared/system/glibc.h"

#include <string.h>
#include <strings.h>
#include <wchar.h>

/* memcpy and memmove are often one function, so the one that allows more comes first. */
/* clang-format off */
#define STRING_FUNCTIONS(X) \
	X(memmove) X(memcpy) X(mempcpy) X(memset) X(memcmp) X(memchr) X(memrchr) X(rawmemchr) \
	X(strlen) X(strnlen) X(strcpy) X(stpcpy) X(strncpy) X(stpncpy) X(strcat) X(strncat) \
	X(strcmp) X(strncmp) X(strchr) X(strrchr) X(strchrnul) X(strstr) \
	X(strcasecmp) X(strncasecmp) X(strcasecmp_l) X(strncasecmp_l) \
	X(strspn) X(strcspn) X(strpbrk) X(wmemset) X(wmemcmp) X(wmemchr) \
	X(wcslen) X(wcsnlen) X(wcscpy) X(wcpcpy) X(wcsncpy) X(wcpncpy) X(wcscat) X(wcsncat) \
	X(wcscmp) X(wcsncmp) X(wcschr) X(wcsrchr)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define AS_MEMBER(name) __typeof__(name) *name;

static struct {
	STRING_FUNCTIONS(AS_MEMBER)
} libc;

/* In the stack of an error, libc's function stands where ours does. */
#define CHECK(name, address, count, is_write)                                                      \
	do {                                                                                       \
		size_t size_ = (count) * sizeof *(address);                                        \
                                                                                                   \
		if (!range_is_clearly_valid((uintptr_t)(address), size_) &&                        \
		    !range_is_valid((uintptr_t)(address), size_))                                  \
			report(libc.name, CALL_SITE(), address, size_, is_write);                  \
	} while (0)
#define READS(name, address, count) CHECK(name, address, count, false)
#define WRITES(name, address, count) CHECK(name, address, count, true)

static COLD void report(const void *function, struct call_site site, const void *address,
                        size_t size, bool is_write)
{
	struct instruction_site entry = cpu_site_at_entry(function, access_program_site(site));

	range_report(&entry, (uintptr_t)address, size, is_write);
}

/* How many elements lie inside the block; next to SIZE_MAX outside the heap. */
#define VALID(address) (heap_valid_bytes((uintptr_t)(address)) / sizeof *(address))

/* Calls through `libc` are in parentheses, since glibc 2.43 makes macros of some of the names. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */

#define DEFINE_COPY(name)                                                                          \
	static void *checked_##name(char *to, const char *from, size_t count)                      \
	{                                                                                          \
		READS(name, from, count);                                                          \
		WRITES(name, to, count);                                                           \
		return (libc.name)(to, from, count);                                               \
	}

#define DEFINE_FILL(name, type)                                                                    \
	static void *checked_##name(type *to, int value, size_t count)                             \
	{                                                                                          \
		WRITES(name, to, count);                                                           \
		return (libc.name)(to, value, count);                                              \
	}

#define DEFINE_FIND_IN_ARRAY(name, type)                                                           \
	static void *checked_##name(const type *array, int value, size_t count)                    \
	{                                                                                          \
		type *found = (libc.name)(array, value, count);                                    \
                                                                                                   \
		READS(name, array, found ? (size_t)(found - array) + 1 : count);                   \
		return found;                                                                      \
	}

#define DEFINE_LENGTHS(name, bounded_name, type)                                                   \
	static size_t checked_##name(const type *text)                                             \
	{                                                                                          \
		size_t length = (libc.name)(text);                                                 \
                                                                                                   \
		READS(name, text, length + 1);                                                     \
		return length;                                                                     \
	}                                                                                          \
                                                                                                   \
	static size_t checked_##bounded_name(const type *text, size_t limit)                       \
	{                                                                                          \
		size_t length = libc.bounded_name(text, limit);                                    \
                                                                                                   \
		READS(bounded_name, text, MIN(length + 1, limit));                                 \
		return length;                                                                     \
	}

/* `kept` is how many elements of `to` stay, and `written` how many come after them. */
#define STRING_COPY(name, kept, read, written, ...)                                                \
	size_t kept_ = kept;                                                                       \
                                                                                                   \
	READS(name, to, kept_);                                                                    \
	READS(name, from, read);                                                                   \
	WRITES(name, to + kept_, written);                                                         \
	return (libc.name)(to, from, ##__VA_ARGS__)

#define DEFINE_STRING_COPY(name, type, length_of, appends)                                         \
	static type *checked_##name(type *to, const type *from)                                    \
	{                                                                                          \
		size_t count = libc.length_of(from) + 1;                                           \
                                                                                                   \
		STRING_COPY(name, appends ? libc.length_of(to) : 0, count, count);                 \
	}

#define DEFINE_PADDED_COPY(name, type, bounded_length_of)                                          \
	static type *checked_##name(type *to, const type *from, size_t limit)                      \
	{                                                                                          \
		size_t length = libc.bounded_length_of(from, limit);                               \
                                                                                                   \
		STRING_COPY(name, 0, MIN(length + 1, limit), limit, limit);                        \
	}

#define DEFINE_BOUNDED_APPEND(name, type, length_of, bounded_length_of)                            \
	static type *checked_##name(type *to, const type *from, size_t limit)                      \
	{                                                                                          \
		size_t length = libc.bounded_length_of(from, limit);                               \
                                                                                                   \
		STRING_COPY(name, libc.length_of(to), MIN(length + 1, limit), length + 1, limit);  \
	}

#define DEFINE_FIND_IN_STRING(name, type, length_of, stops_early)                                  \
	static type *checked_##name(const type *text, int value)                                   \
	{                                                                                          \
		type *found = (libc.name)(text, value);                                            \
                                                                                                   \
		if (!ENDS_INSIDE(text))                                                            \
			READS(name, text,                                                          \
			      (found && stops_early ? (size_t)(found - text)                       \
			                            : libc.length_of(text)) +                      \
			              1);                                                          \
		return found;                                                                      \
	}

/*
 * A quick way to see that a string ends within `count` elements, of which there is at least one. It
 * may end long before, so nothing is read beyond its first page: the next one may be inaccessible.
 */
#define CLEARLY_ENDS_WITHIN(text, count)                                                           \
	(is_on_one_page((uintptr_t)(text), (count) * sizeof *(text)) && !(text)[(count)-1])

/* Then no function of strings can leave the block. */
#define ENDS_INSIDE(text)                                                                          \
	({                                                                                         \
		size_t valid_ = heap_valid_bytes((uintptr_t)(text));                               \
                                                                                                   \
		valid_ == SIZE_MAX || (valid_ >= sizeof *(text) &&                                 \
		                       CLEARLY_ENDS_WITHIN(text, valid_ / sizeof *(text)));        \
	})

/*
 * A comparison ends at the first difference, so it leaves a block only if all that lies inside both
 * is equal, and is no whole string. `compare` compares `inside` elements.
 */
#define COMPARISON(name, limit, compare, is_whole)                                                 \
	size_t inside = MIN(VALID(one), VALID(other));                                             \
                                                                                                   \
	if (inside < MIN(limit, (SIZE_MAX - 1) / sizeof *one)) {                                   \
		int order = inside ? compare : 0;                                                  \
                                                                                                   \
		if (order || (inside && (is_whole)))                                               \
			return order;                                                              \
		READS(name, one, inside + 1);                                                      \
		READS(name, other, inside + 1);                                                    \
	}

#define DEFINE_ARRAY_COMPARISON(name, type)                                                        \
	static int checked_##name(const type *one, const type *other, size_t count)                \
	{                                                                                          \
		if (range_is_clearly_valid((uintptr_t)one, count * sizeof *one) &&                 \
		    range_is_clearly_valid((uintptr_t)other, count * sizeof *one))                 \
			return (libc.name)(one, other, count);                                     \
		COMPARISON(name, count, (libc.name)(one, other, inside), false)                    \
		return (libc.name)(one, other, count);                                             \
	}

#define LOCALE_PARAMETER , locale_t locale
#define LOCALE_ARGUMENT , locale
#define NO_LOCALE_PARAMETER
#define NO_LOCALE_ARGUMENT

#define DEFINE_STRING_COMPARISONS(name, bounded, type, length_of, extra)                           \
	static int checked_##name(const type *one, const type *other extra##_PARAMETER)            \
	{                                                                                          \
		COMPARISON(name, SIZE_MAX, libc.bounded(one, other, inside extra##_ARGUMENT),      \
		           CLEARLY_ENDS_WITHIN(one, inside) ||                                     \
		                   libc.length_of(one, inside) < inside)                           \
		return (libc.name)(one, other extra##_ARGUMENT);                                   \
	}                                                                                          \
                                                                                                   \
	static int checked_##bounded(const type *one, const type *other,                           \
	                             size_t limit extra##_PARAMETER)                               \
	{                                                                                          \
		COMPARISON(bounded, limit, libc.bounded(one, other, inside extra##_ARGUMENT),      \
		           CLEARLY_ENDS_WITHIN(one, inside) ||                                     \
		                   libc.length_of(one, inside) < inside)                           \
		return libc.bounded(one, other, limit extra##_ARGUMENT);                           \
	}

/* `used` is how many characters of the text come before the last that is looked at. */
#define DEFINE_SEARCH(name, type, used)                                                            \
	static type checked_##name(const char *text, const char *sought)                           \
	{                                                                                          \
		type result = (libc.name)(text, sought);                                           \
                                                                                                   \
		if (!ENDS_INSIDE(sought))                                                          \
			READS(name, sought, libc.strlen(sought) + 1);                              \
		if (!ENDS_INSIDE(text))                                                            \
			READS(name, text, (used) + 1);                                             \
		return result;                                                                     \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_COPY(memmove)
DEFINE_COPY(memcpy)
DEFINE_COPY(mempcpy)
DEFINE_FILL(memset, char)
DEFINE_FILL(wmemset, wchar_t)
DEFINE_FIND_IN_ARRAY(memchr, char)
DEFINE_FIND_IN_ARRAY(wmemchr, wchar_t)
DEFINE_LENGTHS(strlen, strnlen, char)
DEFINE_LENGTHS(wcslen, wcsnlen, wchar_t)
DEFINE_STRING_COPY(strcpy, char, strlen, false)
DEFINE_STRING_COPY(stpcpy, char, strlen, false)
DEFINE_STRING_COPY(strcat, char, strlen, true)
DEFINE_STRING_COPY(wcscpy, wchar_t, wcslen, false)
DEFINE_STRING_COPY(wcpcpy, wchar_t, wcslen, false)
DEFINE_STRING_COPY(wcscat, wchar_t, wcslen, true)
DEFINE_PADDED_COPY(strncpy, char, strnlen)
DEFINE_PADDED_COPY(stpncpy, char, strnlen)
DEFINE_PADDED_COPY(wcsncpy, wchar_t, wcsnlen)
DEFINE_PADDED_COPY(wcpncpy, wchar_t, wcsnlen)
DEFINE_BOUNDED_APPEND(strncat, char, strlen, strnlen)
DEFINE_BOUNDED_APPEND(wcsncat, wchar_t, wcslen, wcsnlen)
DEFINE_FIND_IN_STRING(strchr, char, strlen, true)
DEFINE_FIND_IN_STRING(strchrnul, char, strlen, true)
DEFINE_FIND_IN_STRING(strrchr, char, strlen, false)
DEFINE_FIND_IN_STRING(wcschr, wchar_t, wcslen, true)
DEFINE_FIND_IN_STRING(wcsrchr, wchar_t, wcslen, false)
DEFINE_ARRAY_COMPARISON(memcmp, char)
DEFINE_ARRAY_COMPARISON(wmemcmp, wchar_t)
DEFINE_STRING_COMPARISONS(strcmp, strncmp, char, strnlen, NO_LOCALE)
DEFINE_STRING_COMPARISONS(strcasecmp, strncasecmp, char, strnlen, NO_LOCALE)
DEFINE_STRING_COMPARISONS(strcasecmp_l, strncasecmp_l, char, strnlen, LOCALE)
DEFINE_STRING_COMPARISONS(wcscmp, wcsncmp, wchar_t, wcsnlen, NO_LOCALE)
DEFINE_SEARCH(strspn, size_t, result)
DEFINE_SEARCH(strcspn, size_t, result)
DEFINE_SEARCH(strpbrk, char *, result ? (size_t)(result - text) : libc.strlen(text))
DEFINE_SEARCH(strstr, char *,
              result ? (size_t)(result - text) + libc.strlen(sought) - 1 : libc.strlen(text))

static void *checked_rawmemchr(const char *array, int value)
{
	char *found = libc.rawmemchr(array, value);

	READS(rawmemchr, array, (size_t)(found - array) + 1);
	return found;
}

static void *checked_memrchr(const char *array, int value, size_t count)
{
	char *found = libc.memrchr(array, value, count);
	const char *first = found ? found : array;

	READS(memrchr, first, count - (size_t)(first - array));
	return found;
}

/* A static program has no table of symbols, and its `linked` is a jump to the chosen form. */
static void *replace(const char *name, const void *linked, const void *checked)
{
	const struct link_map *module = glibc_object().map;
	void *function = module->l_prev ? dynamic_find(module, name) : cpu_follow_stub(linked);

	native_functions_add((struct native_function){ (uintptr_t)function, checked, false });
	return function;
}

#define REPLACE(name) libc.name = replace(#name, name, checked_##name);

void string_functions_start(void)
{
	STRING_FUNCTIONS(REPLACE)
	/* Compilers call this where only equality matters. Any form of memcmp serves as one. */
	replace("__memcmpeq", memcmp, checked_memcmp);
}

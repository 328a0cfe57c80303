/* Correct uses of libc's vectorised functions, on blocks of every size, from every offset. */
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static size_t use_text(char *text, char *other, size_t length)
{
	size_t sum = 0;

	memset(text, 'a', length);
	sum += strnlen(text, length) + !memchr(text, 'z', length) + !memrchr(text, 'z', length);
	memcpy(other, text, length);
	sum += (memcmp(text, other, length) == 0) + (strncmp(text, other, length) == 0);
	sum += (strncasecmp(text, other, length) == 0) + !memmem(text, length, "az", 2);
	if (!length)
		return sum;
	text[length - 1] = '\0';
	sum += strlen(text) + !strchr(text, 'z') + !strrchr(text, 'z') + !strstr(text, "az");
	sum += strspn(text, "abc") + strcspn(text, "xyz") + strspn("aaa", text);
	sum += !strpbrk("xyz", text) + !strcasestr(text, "az") + !rawmemchr(text, 0);
	sum += (strcmp(strcpy(other, text), text) == 0) +
	       (strcasecmp(strncpy(other, text, length), text) == 0);
	*other = '\0';
	sum += strlen(strcat(other, text));
	*other = '\0';
	return sum + strlen(strncat(other, text, length));
}

static size_t use_wide_text(wchar_t *text, wchar_t *other, size_t length)
{
	wmemset(text, L'a', length);
	size_t sum = wcsnlen(text, length) + !wmemchr(text, L'z', length);

	text[length - 1] = L'\0';
	sum += wcslen(text) + !wcschr(text, L'z') + !wcsrchr(text, L'z');
	sum += (wcscmp(wcscpy(other, text), text) == 0) + (wcsncmp(text, other, length) == 0);
	return sum + (wmemcmp(text, other, length) == 0);
}

static size_t use_blocks(size_t size)
{
	char *one = malloc(size);
	char *other = malloc(size);
	size_t sum = 0;

	for (size_t skip = 0; skip <= size && skip <= 64; skip++) {
		size_t wide_length = (size - skip) / sizeof(wchar_t);

		sum += use_text(one + skip, other, size - skip);
		sum += use_text(one, other + skip, size - skip);
		if (skip % sizeof(wchar_t) == 0 && wide_length)
			sum += use_wide_text((wchar_t *)(one + skip), (wchar_t *)other,
			                     wide_length);
	}
	free(one);
	free(other);
	return sum;
}

int main(void)
{
	size_t sum = 0;

	for (size_t size = 0; size <= 300; size++)
		sum += use_blocks(size);
	for (size_t size = 4096 - 40; size <= 4096 + 40; size++)
		sum += use_blocks(size);
	return sum == 0;
}

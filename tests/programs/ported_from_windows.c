/* The rarer parts of Microsoft's debug heap API. */
#include "situation.h"

#define _CRTDBG_MAP_ALLOC
#include <heaptrace/crtdbg.h>

static char *check_damaged(void)
{
	char *volatile block = malloc(32);

	block[32] = 0;
	CHECK(!_CrtCheckMemory());
	return block;
}

static void frees_after_check(void)
{
	free(check_damaged());
}

static void reallocates_after_check(void)
{
	free(realloc(check_damaged(), 64));
}

static void repairs_after_check(void)
{
	char *volatile block = check_damaged();

	block[32] = block[33];
	free(block);
}

static void reports_wide_text(void)
{
	_RPTW2(_CRT_WARN, L"Gr\u00F6\u00DFe %ls %d\n", L"\U0001F600", 7);
	_ASSERT_EXPR(!arguments, L"caf\u00E9");
}

static int see_wide(int type, wchar_t *message, int *result)
{
	*result = 0;
	return type == _CRT_WARN && wcscmp(message, L"\u20AC 5") == 0;
}

static void hooks_wide_text(void)
{
	CHECK(_CrtSetReportHookW2(_CRT_RPTHOOK_INSTALL, see_wide) == 1);
	_RPTW0(_CRT_WARN, L"\u20AC 5");
	_RPT1(_CRT_WARN, "\xE2\x82\xAC %d", 5);
	CHECK(_CrtSetReportHookW2(_CRT_RPTHOOK_REMOVE, see_wide) == 0);
}

static void check_and_free(char *text, const char *expected)
{
	char *file;

	CHECK(strcmp(text, expected) == 0);
	CHECK(_CrtIsMemoryBlock(text, strlen(text) + 1, NULL, &file, NULL));
	CHECK(strcmp(file, __FILE__) == 0);
	free(text);
}

static void copies_names(void)
{
	char small[4];
	char *value;
	size_t size;

	CHECK(chdir("/usr") == 0 && setenv("NAME", "Ada", 1) == 0);
	check_and_free(_getcwd(NULL, 0), "/usr");
	check_and_free(_fullpath(NULL, "no/./such//../file", 0), "/usr/no/file");
	check_and_free(_fullpath(NULL, "../..", 0), "/");
	CHECK(!_getcwd(small, sizeof small) && errno == ERANGE);
	CHECK(_fullpath(small, "/a/", sizeof small) == small && strcmp(small, "/a") == 0);
	CHECK(_dupenv_s(&value, &size, "NAME") == 0 && size == 4);
	check_and_free(value, "Ada");
	CHECK(_dupenv_s(&value, &size, "NO SUCH NAME") == 0 && !value && !size);
}

SITUATIONS(SITUATION(frees_after_check), SITUATION(reallocates_after_check),
           SITUATION(repairs_after_check), SITUATION(reports_wide_text), SITUATION(hooks_wide_text),
           SITUATION(copies_names))

/* The completion scripts, as installed, in real shells. */
#include "support/shell.h"

#include "host/util/memory.h"

#define BASH_SCRIPT "\"$BUILD_DIR\"/share/bash-completion/completions/heaptrace"

/* What is typed after "heaptrace ", and what a tab makes of it. */
static const struct {
	const char *typed, *completed;
} cases[] = {
	{ "snap", "snapshot" },
	{ "--ver", "--version" },
	{ "report --sin", "report --since=" },
	{ "report --js", "report --json" },
	{ "record --mode=r", "record --mode=release" },
	{ "record --mode r", "record --mode release" },
	{ "record --guard=page-", "record --guard=page-before" },
	{ "report --fail-on=leak,doub", "report --fail-on=leak,double-free" },
	{ "report --format=sar", "report --format=sarif" },
	{ "report --format=sarif:exa", "report --format=sarif:example.bin" },
	{ "import --from=heapt", "import --from=heaptrack" },
	{ "report exa", "report example.bin" },
	{ "report two", "report two\\ words.bin" },
	{ "report two\\ w", "report two\\ words.bin" },
	{ "report --baseline=exa", "report --baseline=example.bin" },
	{ "report --source-root=sou", "report --source-root=sources" },
	{ "record -o exa", "record -o example.bin" },
	{ "record whoam", "record whoami" },
	{ "check --mode=debug -o x -- whoam", "check --mode=debug -o x -- whoami" },
	{ "record --mode debug ./ap", "record --mode debug ./application" },
	{ "record cat exa", "record cat example.bin" },
	{ "record --break=", "record --break=" },
};

static void assert_completes(const char *shell, const char *setup)
{
	char *texts = xstrdup("");
	char *expected = xstrdup("");

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		texts = reconcat(texts, texts, " 'heaptrace ", cases[i].typed, "'", NULL);
		expected =
			reconcat(expected, expected, "heaptrace ", cases[i].completed, "\n", NULL);
	}
	run_expecting(0, "touch example.bin 'two words.bin' sound application; mkdir sources; "
	                 "chmod +x application");
	assert_string_equal(
		output_of("zsh -f \"$PROGRAMS\"/press_tab.zsh %s '%s' %s | sed 's,[ /]$,,'", shell,
	                  setup, texts),
		expected);
	free(texts);
	free(expected);
}

static void bash_completes(void **state)
{
	(void)state;
	assert_completes("bash", ". " BASH_SCRIPT);
}

static void bash_completes_with_its_completion_package(void **state)
{
	(void)state;
	assert_completes("bash", "XDG_DATA_DIRS=$BUILD_DIR/share; "
	                         ". /usr/share/bash-completion/bash_completion");
}

static void zsh_completes(void **state)
{
	(void)state;
	assert_completes("zsh", "fpath=($BUILD_DIR/share/zsh/* $fpath); autoload compinit; "
	                        "compinit -u -D");
}

static void every_command_offers_the_options_of_its_help(void **state)
{
	(void)state;
	const char *commands =
		output_of("heaptrace __complete '' | tail -n +2 | cut -f1 | tee commands");

	assert_string_equal(
		commands,
		output_of("heaptrace --help | sed -n 's/^  \\([a-z]*\\)  *[A-Z].*/\\1/p'"));
	run_expecting(0, "compare_completion_with_help.sh $(cat commands)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(bash_completes),
		scratch_test(bash_completes_with_its_completion_package),
		scratch_test(zsh_completes),
		scratch_test(every_command_offers_the_options_of_its_help),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

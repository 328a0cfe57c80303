/* Each way of installing gives a heaptrace that works far from the checkout it came from. */
#include "support/shell.h"

/* As a user would type it: without the settings of the make that runs the tests. */
#define MAKE "env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u SANITIZE make -s CFLAGS=-O0 "

/* The archive is the copy of the checkout, so whatever it lacks shows in every test. */
static void unpack_archive(void)
{
	run_expecting(0, MAKE
	              "-C \"$SOURCE_DIR\" dist BUILD=\"$PWD\" && tar -xf heaptrace-*.tar.gz && "
	              "mv heaptrace-" HEAPTRACE_VERSION " 'a checkout'");
}

/* `prefix` is relative to the scratch folder. The command is reached through a link. */
static void expect_demo_to_work(const char *prefix)
{
	run_expecting(0,
	              "mkdir elsewhere && cd elsewhere && ln -s \"../%s/bin/heaptrace\" . && "
	              "cc -g -w \"../%s/share/doc/heaptrace/demo.c\" -o demo && "
	              "./heaptrace record ./demo",
	              prefix, prefix);
	struct json_object *report = json_from(1, "cd elsewhere && ./heaptrace report --json");

	assert_int_equal(json_number(report, "/summary/errors"), decoder_is_built_in ? 3 : 2);
	assert_int_equal(json_number(report, "/summary/lost_bytes"), sizeof "Ada");
	run_expecting(1, "cd elsewhere && ./heaptrace replay trace.bin --mode=debug");
}

static void archive_installs_anywhere_and_uninstalls(void **state)
{
	(void)state;
	unpack_archive();
	assert_contains(output_of(MAKE "-j2 -C 'a checkout' demo"), "copy_name");
	assert_string_equal(
		output_of(MAKE "--no-silent --no-print-directory -C 'a checkout' -W cmd/main.c"),
		"  CC     cmd/main.c\n  LINK   build/bin/heaptrace\n");
	assert_contains(output_of(MAKE "--no-silent -C 'a checkout' -W cmd/main.c V=1"),
	                " -c cmd/main.c");
	run_expecting(0, MAKE "-C 'a checkout' install PREFIX=\"$PWD/it's  my prefix\" && "
	                      "rm -r 'a checkout'");
	expect_demo_to_work("it's  my prefix");
	run_expecting(0, "test -s \"it's  my prefix/share/man/man1/heaptrace-record.1\"");

	run_expecting(0, MAKE "-C \"$SOURCE_DIR\" uninstall PREFIX=\"$PWD/it's  my prefix\"");
	assert_string_equal(output_of("find *prefix ! -type d -o -name '*heaptrace*'"), "");
}

static void package_holds_all_that_is_needed(void **state)
{
	(void)state;
	if (run("command -v dpkg-deb").status != 0)
		skip();
	unpack_archive();
	run_expecting(0, MAKE "-j2 -C 'a checkout' deb && mv 'a checkout'/build/*.deb . && "
	                      "rm -r 'a checkout' && dpkg-deb --extract *.deb root");
	assert_contains(output_of("dpkg-deb --field *.deb Depends"), "libdw1");
	expect_demo_to_work("root/usr");
}

static const char *packages_installed_by(const char *goals, const char *installed)
{
	return output_of("packages_installed_by.sh '%s' " MAKE "-j2 -C \"$SOURCE_DIR\" %s",
	                 installed, goals);
}

static void deps_installs_only_what_the_goal_lacks(void **state)
{
	(void)state;
	assert_string_equal(packages_installed_by("deps PACKAGES_all='a b c'", "b"), "a c\n");
	assert_string_equal(packages_installed_by("deps PACKAGES_all='a b'", "a b"), "");
	assert_string_equal(packages_installed_by("dist BUILD=$PWD PACKAGES_all=a", ""), "");
	assert_string_equal(
		packages_installed_by("deps dist BUILD=$PWD PACKAGES_all=a PACKAGES_dist=b", ""),
		"a b\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(archive_installs_anywhere_and_uninstalls),
		scratch_test(package_holds_all_that_is_needed),
		scratch_test(deps_installs_only_what_the_goal_lacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

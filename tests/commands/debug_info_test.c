/* Debug information in the forms that distributions ship. tests/unit/symbols_test.c has the rest.
 */
#include "support/shell.h"

#include <elfutils/libdwfl.h>
#include <string.h>

static const char whole_stack[] = "shop::make_row(int):9\n"
				  "shop::Table::add(int):16\n"
				  "main:25\n";

static void build(const char *compiler)
{
	write_file("app.cpp", "#include <cstdlib>\n"
	                      "#include <string>\n"
	                      "namespace shop {\n"
	                      "void *volatile last;\n"
	                      "std::string title;\n"
	                      "__attribute__((always_inline))\n"
	                      "inline void make_row(int size)\n"
	                      "{\n"
	                      "last = malloc(size);\n"
	                      "}\n"
	                      "struct Table { void add(int size); };\n"
	                      "__attribute__((noinline))\n"
	                      "void Table::add(int size)\n"
	                      "{\n"
	                      "title += 'x';\n"
	                      "make_row(size);\n"
	                      "last = nullptr;\n"
	                      "}\n"
	                      "}\n"
	                      "\n"
	                      "int main(int count, char **)\n"
	                      "{\n"
	                      "shop::Table table;\n"
	                      "\n"
	                      "table.add(count + 40);\n"
	                      "}\n");
	run_expecting(0, "%s -O1 -Wl,--build-id app.cpp -o app", compiler);
}

/* The leak's frames in the program but for _start, and what the report says of them. */
static void expect_trace(const char *frames, const char *advice)
{
	assert_string_equal(
		output_of("{ heaptrace report --json || true; } | jq -r '.findings[0].stack[] | "
	                  "select(.module | endswith(\"/app\")) | "
	                  "\"\\(.function):\\(.line)\"' | head -n -1"),
		frames);
	const char *text = run_expecting(1, "heaptrace report").out;

	assert_contains(text, advice);
	assert_true(strstr(advice, "with -g") || !strstr(text, "with -g"));
	assert_true(*advice || !strstr(text, "Of app"));
}

static void expect_report(const char *frames, const char *advice)
{
	run_expecting(0, "heaptrace record --mode=release ./app");
	expect_trace(frames, advice);
}

static void sections_compressed_by_zstd_are_read(void **state)
{
	(void)state;
	build("g++ -g");
	if (run("objcopy --compress-debug-sections=zstd app").status)
		skip();
	expect_report(whole_stack, "");
	run_expecting(0, "objcopy --only-keep-debug --compress-debug-sections=zstd app app.debug;"
	                 "strip app; objcopy --add-gnu-debuglink=app.debug app");
	expect_report(whole_stack, "");
}

static void damaged_dwarf_is_not_blamed_on_the_build(void **state)
{
	(void)state;
	build("g++ -g");
	run_expecting(0, "echo nonsense >junk; objcopy --update-section .debug_info=junk app");
	expect_report("shop::Table::add(int):null\nmain:null\n", "is damaged, or too new");
}

static void mini_debug_info_adds_to_the_dynamic_symbols(void **state)
{
	(void)state;
	build("g++ -g -Wl,--export-dynamic-symbol=main");
	run_expecting(0, "objcopy --only-keep-debug app mini;"
	                 "objcopy -S --keep-symbol=_ZN4shop5Table3addEi mini; xz mini;"
	                 "strip app; objcopy --add-section .gnu_debugdata=mini.xz app");
	expect_report("shop::Table::add(int):null\nmain:null\n", "build with -g");
	run_expecting(0, "truncate -s -40 mini.xz;"
	                 "objcopy --update-section .gnu_debugdata=mini.xz app");
	expect_report("null:null\nmain:null\n", "build with -g");
}

static void a_supplementary_file_is_read_if_it_is_of_the_same_build(void **state)
{
	(void)state;
	build("g++ -g");
	run_expecting(0, "cp app twin; cp app third; dwz --dwarf-5 -m common -r app twin;"
	                 "readelf -S app | grep -F .debug_sup");
	expect_report(whole_stack, "");
	run_expecting(0, "g++ -g app.cpp -o twin; dwz --dwarf-5 -m common -r third twin");
	expect_report("shop::Table::add(int):null\nmain:null\n",
	              "is in common, which is missing or from another build");
}

static void a_package_of_split_dwarf_is_read_or_libdw_is_blamed(void **state)
{
	static const char without_inlined_calls[] = "shop::Table::add(int):9\nmain:25\n";

	(void)state;
	build("g++ -gdwarf-4 -gsplit-dwarf");
	run_expecting(0, "llvm-dwp -e app -o packed; rm *.dwo");
	expect_report(without_inlined_calls, "are missing, and so is app.dwp");
	run_expecting(0, "mv packed app.dwp");
	if (strverscmp(dwfl_version(NULL), "0.191") < 0)
		expect_report(without_inlined_calls, "is too old for app.dwp");
	else
		expect_report(whole_stack, "");
}

/* Returns the server's log. */
static const char *record_with_server(const char *folder, const char *options)
{
	return run_expecting(0, "with_debuginfod.py %s 'heaptrace record --mode=release %s ./app'",
	                     folder, options)
	        .err;
}

static void debuginfod_is_asked_only_with_the_option(void **state)
{
	static const char no_names[] = "null:null\nnull:null\n";
	static const char option[] = "--debuginfod=$DEBUGINFOD_URLS";

	(void)state;
	build("g++ -g");
	run_expecting(0, "cp app twin; dwz -m common -M /nowhere/common app twin;"
	                 "for file in app common; do"
	                 "  id=$(readelf -n $file | sed -n 's/.*Build ID: //p');"
	                 "  install -D $file right/buildid/$id/debuginfo;"
	                 "  install -D /bin/true wrong/buildid/$id/debuginfo;"
	                 "done; strip app");
	assert_null(strstr(record_with_server("right", ""), "GET"));
	expect_trace(no_names, "build with -g");
	assert_contains(record_with_server("right", option), "GET /buildid/");
	expect_trace(whole_stack, "");
	record_with_server("wrong", option);
	expect_trace(no_names, "no debuginfod server gave");
	assert_contains(
		run_expecting(125, "PATH=$BUILD_DIR/bin heaptrace record --debuginfod=x ./app").err,
		"debuginfod-find");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(sections_compressed_by_zstd_are_read),
		scratch_test(damaged_dwarf_is_not_blamed_on_the_build),
		scratch_test(mini_debug_info_adds_to_the_dynamic_symbols),
		scratch_test(a_supplementary_file_is_read_if_it_is_of_the_same_build),
		scratch_test(a_package_of_split_dwarf_is_read_or_libdw_is_blamed),
		scratch_test(debuginfod_is_asked_only_with_the_option),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/shell.h"

#include "host/symbols/symbols.h"
#include "host/util/memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define PROGRAMS "\"$PROGRAMS\"/"

enum {
	ROOM = 16
};

static uint64_t address_of_main(void)
{
	return strtoull(output_of("nm app | grep ' T main$'"), NULL, 16);
}

static const char c_stack[] = "inner: return print_stack(value) + 1;\n"
			      "cloned: return inner(value) * constant;\n"
			      "rare: return cloned(value, 7) + 2;\n"
			      "split: return rare(value) + printf(\"%.0d\", 0);\n"
			      "main: return split(argc) == 0;\n";
static const char c_stack_without_lines[] = "cloned\nrare\nsplit\nmain\n";
static const char c_stack_without_names[] = "?\n?\n?\n?\n";

static struct symbol_file *open_symbols(const char *path, bool want_lines)
{
	struct symbol_file *file = symbol_file_open(open(path, O_RDONLY), path, want_lines);

	assert_non_null(file);
	return file;
}

static void print_location(FILE *out, const struct symbol_location *place)
{
	fputs(place->function ? place->function : "?", out);
	if (place->file_path)
		fprintf(out, ": %s",
		        output_of("sed -n '%us/^\\s*//p' '%s'", place->line, place->file_path));
	else
		fputc('\n', out);
}

/* Checks what ./app's printed addresses come to: a line for each function, with its source. */
static void expect_stack(const char *addresses, bool want_lines, const char *expected)
{
	struct symbol_file *file = open_symbols("app", want_lines);
	struct symbol_location places[ROOM];
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (char *rest = (char *)addresses; *rest && *rest != '\n';) {
		size_t count = symbol_file_locate(file, strtoull(rest, &rest, 16), places, ROOM);

		rest += *rest == ' ';
		fputs(count ? "" : "?\n", out);
		for (size_t i = 0; i < count; i++)
			print_location(out, &places[i]);
	}
	fclose(out);
	assert_string_equal(text, expected);
	free(text);
	symbol_file_close(file);
}

/* Gives the addresses that the program prints. */
static const char *build(const char *compiler, const char *source)
{
	return output_of("%s -w -fPIE -pie " PROGRAMS "%s -o app && ./app", compiler, source);
}

static const char *build_c(const char *compiler)
{
	return build(compiler, "optimised_calls.c");
}

static void c_stack_is_the_same_from_every_build(void **state)
{
	static const char *const compilers[] = {
		"gcc -g -O0",
		"gcc -g -O2",
		"gcc -g1 -O2",
		"gcc -gdwarf-4 -O3",
		"gcc -g -O2 -flto",
		"gcc -g -O2 -gz",
		"gcc -g -O2 -gsplit-dwarf",
		"gcc -gdwarf-4 -O2 -gsplit-dwarf",
		"gcc -g -O2 -ffunction-sections -Wl,--gc-sections",
		"clang -g -O0",
		"clang -g -O2",
		"clang -gdwarf-4 -O2",
		"clang -g -O2 -ffunction-sections",
		"clang -g -O2 -gsplit-dwarf",
		"clang -g -O2 -gsplit-dwarf -ffunction-sections",
		"clang -gline-tables-only -O2",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(compilers); i++) {
		print_message("%s\n", compilers[i]);
		expect_stack(build_c(compilers[i]), true, c_stack);
	}
}

static const char gcc_cxx_stack[] =
	"shop::(anonymous namespace)::Shelf::fill: return print_stack(count) + width;\n"
	"shop::restock::{lambda}::operator(): return shelf.fill(count) + 1;\n"
	"shop::restock: return each(3) + 1;\n"
	"shop::Store<long>::open<int>(int): return restock(count) + 1;\n"
	"main: return shop::Store<long>().open(argc) == 0;\n";

static void cxx_names_are_the_same_inlined_or_not(void **state)
{
	static const char *const gcc[] = { "g++ -g -O0",
		                           "g++ -g -O2",
		                           "g++ -g -O2 -flto",
		                           "g++ -gdwarf-4 -O2 -fdebug-types-section",
		                           "g++ -g -O2 -gsplit-dwarf",
		                           "g++ -g -O2 -fno-inline" };
	static const char *const clang[] = { "clang++ -g -O0", "clang++ -g -O2" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(gcc); i++) {
		print_message("%s\n", gcc[i]);
		expect_stack(build(gcc[i], "nested_scopes.cpp"), true, gcc_cxx_stack);
	}
	for (size_t i = 0; i < COUNT_OF(clang); i++)
		expect_stack(build(clang[i], "nested_scopes.cpp"), true,
		             "shop::(anonymous namespace)::Shelf::fill(int) const: "
		             "return print_stack(count) + width;\n"
		             "shop::restock(int)::$_0::operator()(int) const: "
		             "return shelf.fill(count) + 1;\n"
		             "shop::restock(int): return each(3) + 1;\n"
		             "shop::Store<long>::open<int>(int): return restock(count) + 1;\n"
		             "main: return shop::Store<long>().open(argc) == 0;\n");
}

static void static_cxx_function_keeps_its_mangled_symbol(void **state)
{
	uint64_t address = strtoull(build("g++ -g -O0", "nested_scopes.cpp"), NULL, 16);
	struct symbol_file *file = open_symbols("app", true);
	struct symbol_location place;

	(void)state;
	assert_int_equal(symbol_file_locate(file, address, &place, 1), 1);
	assert_string_equal(place.symbol, "_ZNK4shop12_GLOBAL__N_15Shelf4fillEi");
	symbol_file_close(file);
}

static void too_little_room_keeps_the_innermost(void **state)
{
	uint64_t address = strtoull(build_c("gcc -g -O2"), NULL, 16);
	struct symbol_file *file = open_symbols("app", true);
	struct symbol_location place;

	(void)state;
	assert_int_equal(symbol_file_locate(file, address, &place, 1), 1);
	assert_string_equal(place.function, "inner");
	assert_null(place.symbol);
	symbol_file_close(file);
}

static void rust_names_have_no_hash(void **state)
{
	static const char *const manglings[] = { "", "-C symbol-mangling-version=v0" };
	struct symbol_location place;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(manglings); i++) {
		const char *address = output_of(
			"rustc -g %s " PROGRAMS "rust_method.rs -o app && ./app", manglings[i]);
		struct symbol_file *file = open_symbols("app", true);

		assert_int_equal(symbol_file_locate(file, strtoull(address, NULL, 16), &place, 1),
		                 1);
		/* The first is in the older scheme or in v0, whichever this rustc prefers. */
		assert_string_equal(place.function, place.symbol[1] == 'R'
		                                            ? "<rust_method::shop::Shelf>::fill"
		                                            : "rust_method::shop::Shelf::fill");
		assert_int_equal(place.line, 7);
		symbol_file_close(file);
	}
}

static void symbols_lose_the_optimisers_suffixes(void **state)
{
	const char *addresses = build_c("gcc -g -O2");

	(void)state;
	run_expecting(0, "nm app | grep 'cloned\\.constprop' && nm app | grep 'split\\.cold'");
	expect_stack(addresses, false, c_stack_without_lines);
	run_expecting(0, "strip --strip-debug app");
	expect_stack(addresses, true, c_stack_without_lines);
}

static void odd_symbols_get_plain_names(void **state)
{
	static const char *const names[][2] = {
		{ "_Z4loadi.isra.0.cold", "load(int)" },
		{ "_Z4loadi._omp_fn.0", "load(int)" },
		{ "load.part.3", "load" },
		{ "load.lto_priv.0", "load" },
		{ "load@@V2", "load" },
		{ "main.loadRow", "main.loadRow" },
		{ "_ZN22_$LT$a..cold..Hold$GT$4drop17h0123456789abcdefE.llvm.77",
		  "<a::cold::Hold>::drop" },
		{ "_Znot_mangled", "_Znot_mangled" },
	};
	const char *address = "1000";

	(void)state;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		char *expected = concat(names[i][1], "\n", NULL);

		write_file("f.s", ".type f, @function\nf: .zero 4\n.size f, 4\n");
		run_expecting(0,
		              "gcc -shared -nostdlib -Wl,-Ttext=%s f.s -o app && "
		              "objcopy --redefine-sym 'f=%s' app",
		              address, names[i][0]);
		expect_stack(address, true, expected);
		free(expected);
	}
}

static void code_between_symbols_has_no_name(void **state)
{
	struct symbol_location place;

	(void)state;
	/* Enough of them to be asked about both before and after the table is sorted. */
	run_expecting(0, "build_spaced_symbols.sh");
	struct symbol_file *file = open_symbols("app", true);

	for (unsigned offset = 0; offset < 1600; offset++) {
		size_t count = symbol_file_locate(file, 0x1000 + offset, &place, 1);

		assert_int_equal(count, offset % 16 < 8);
		if (count)
			assert_int_equal(strtoul(place.function + 1, NULL, 10), offset / 16);
	}
	symbol_file_close(file);
}

static void libc_functions_have_their_public_names(void **state)
{
	static const char *const names[] = { "strdup", "fopen", "getline", "__libc_start_main" };
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	struct symbol_location places[ROOM];
	Dl_info module;

	(void)state;
	assert_true(dladdr(dlsym(libc, "strdup"), &module));
	for (int want_lines = 0; want_lines < 2; want_lines++) {
		struct symbol_file *file = open_symbols(module.dli_fname, want_lines);

		for (size_t i = 0; i < COUNT_OF(names); i++) {
			uint64_t address = (char *)dlsym(libc, names[i]) - (char *)module.dli_fbase;
			size_t count = symbol_file_locate(file, address, places, ROOM);

			assert_in_range(count, 1, ROOM);
			assert_string_equal(places[count - 1].function, names[i]);
		}
		symbol_file_close(file);
	}
	dlclose(libc);
}

static void file_is_named_as_the_compiler_was_given_it(void **state)
{
	static const char *const compilers[] = { "gcc -g", "gcc -gdwarf-4", "clang -g" };
	char *folder = getcwd(NULL, 0);
	char *absolute = concat(folder, "/src/a.c", NULL);
	const char *names[] = { "a.c", "src/a.c", absolute };
	struct symbol_location place;

	(void)state;
	run_expecting(0, "mkdir src; echo 'int main(void) { return 0; }' | tee a.c >src/a.c");
	for (size_t i = 0; i < COUNT_OF(compilers) * COUNT_OF(names); i++) {
		const char *name = names[i % COUNT_OF(names)];

		run_expecting(0, "%s %s -o app", compilers[i / COUNT_OF(names)], name);
		int fd = open("app", O_RDONLY);
		uint64_t address = address_of_main();
		struct symbol_file *file = symbol_file_open(fd, "app", true);

		assert_int_equal(symbol_file_locate(file, address, &place, 1), 1);
		assert_string_equal(place.file_name, name);
		assert_string_equal(place.file_path,
		                    *name == '/' ? name : output_of("printf %s/%s", folder, name));
		symbol_file_close(file);
	}
	free(absolute);
	free(folder);
}

static void debug_file_is_found_by_build_id(void **state)
{
	const char *addresses = build_c("gcc -g -O2 -Wl,--build-id=0xab12cd34");
	struct symbol_file *file = open_symbols("app", true);

	(void)state;
	assert_string_equal(symbol_file_build_id(file), "ab12cd34");
	symbol_file_close(file);
	run_expecting(0,
	              "mkdir -p store/.build-id/ab && objcopy --only-keep-debug "
	              "--compress-debug-sections app store/.build-id/ab/12cd34.debug && strip app");
	expect_stack(addresses, true, c_stack_without_names);
	setenv("HEAPTRACE_DEBUG_DIRS", "missing::store", 1);
	expect_stack(addresses, true, c_stack);
	expect_stack(addresses, false, c_stack_without_lines);
	unsetenv("HEAPTRACE_DEBUG_DIRS");
}

static void debug_link_is_followed_only_to_the_same_build(void **state)
{
	static const char *const compilers[] = { "gcc -g -O2 -Wl,--build-id",
		                                 "gcc -g -O2 -Wl,--build-id=none" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(compilers); i++) {
		const char *addresses = build_c(compilers[i]);

		run_expecting(0, "objcopy --only-keep-debug app app.dbg && strip app && "
		                 "objcopy --add-gnu-debuglink=app.dbg app");
		expect_stack(addresses, true, c_stack);
		run_expecting(0, "mkdir -p .debug && mv app.dbg .debug/");
		expect_stack(addresses, true, c_stack);
		run_expecting(0, "%s -Dinner=other " PROGRAMS "optimised_calls.c -o .debug/app.dbg",
		              compilers[i]);
		expect_stack(addresses, true, c_stack_without_names);
	}
}

static void dwarf_shared_by_dwz_is_read(void **state)
{
	const char *addresses = build("g++ -g -O2", "nested_scopes.cpp");

	(void)state;
	run_expecting(0, "cp app twin && mkdir dwz && dwz -m dwz/common -r app twin");
	expect_stack(addresses, true, gcc_cxx_stack);
	run_expecting(0, "cp twin dwz/common");
	expect_stack(addresses, true, "main\n");
}

static void missing_split_dwarf_leaves_symbols_and_lines(void **state)
{
	const char *addresses = build_c("gcc -g -O0 -gsplit-dwarf");

	(void)state;
	run_expecting(0, "rm *.dwo");
	expect_stack(addresses, true, c_stack);
}

static void discarded_code_lends_no_lines(void **state)
{
	struct symbol_location place;

	(void)state;
	run_expecting(0, "build_with_discarded_code.sh");
	int fd = open("app", O_RDONLY);
	uint64_t address = address_of_main();
	struct symbol_file *file = symbol_file_open(fd, "app", true);

	for (unsigned offset = 0; offset < 11; offset++) {
		assert_int_equal(symbol_file_locate(file, address + offset, &place, 1), 1);
		assert_string_equal(place.function, "main");
		assert_in_range(place.line, 0, 1);
	}
	symbol_file_close(file);
}

static void deleted_file_is_read_and_overwritten_file_is_not(void **state)
{
	uint64_t address = strtoull(build_c("gcc -g -O0 -Wl,--build-id"), NULL, 16);
	struct symbol_location place;

	(void)state;
	run_expecting(0, "cp app deleted");
	struct symbol_file *deleted = open_symbols("deleted", true);
	struct symbol_file *overwritten = open_symbols("app", true);

	run_expecting(0, "touch -d yesterday deleted; rm deleted; echo short >app");
	assert_int_equal(symbol_file_locate(deleted, address, &place, 1), 1);
	assert_string_equal(place.function, "inner");
	assert_int_equal(symbol_file_locate(overwritten, address, &place, 1), 0);
	symbol_file_close(deleted);
	symbol_file_close(overwritten);
}

static void other_files_are_refused(void **state)
{
	(void)state;
	write_file("script", "#!/bin/sh\n");
	write_file("empty", "");
	assert_null(symbol_file_open(open("script", O_RDONLY), "script", true));
	assert_null(symbol_file_open(open("empty", O_RDONLY), "empty", true));
	assert_null(symbol_file_open(open(".", O_RDONLY), ".", true));
}

static size_t count_names(uint64_t address)
{
	struct symbol_file *file = symbol_file_open(open("app", O_RDONLY), "app", true);
	struct symbol_location places[ROOM];
	size_t count = file ? symbol_file_locate(file, address, places, ROOM) : 0;

	assert_in_range(count, 0, ROOM);
	for (size_t i = 0; i < count; i++)
		assert_true(!places[i].function || strlen(places[i].function) > 0);
	symbol_file_close(file);
	return count;
}

static void every_damaged_byte_is_survived(void **state)
{
	uint64_t address = strtoull(build("g++ -g -O2", "nested_scopes.cpp"), NULL, 16);
	int fd = open("app", O_RDWR);
	off_t size = lseek(fd, 0, SEEK_END);

	(void)state;
	for (off_t at = 0; at < size; at++) {
		unsigned char byte;

		assert_int_equal(pread(fd, &byte, 1, at), 1);
		unsigned char damaged = at % 3 ? byte ^ 1U << at % 8 : 0xFF;

		assert_int_equal(pwrite(fd, &damaged, 1, at), 1);
		count_names(address);
		assert_int_equal(pwrite(fd, &byte, 1, at), 1);
	}
	assert_int_equal(count_names(address), 5);
	for (; size > 0; size -= 61) {
		assert_int_equal(ftruncate(fd, size), 0);
		count_names(address);
	}
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(c_stack_is_the_same_from_every_build),
		scratch_test(cxx_names_are_the_same_inlined_or_not),
		scratch_test(static_cxx_function_keeps_its_mangled_symbol),
		scratch_test(too_little_room_keeps_the_innermost),
		scratch_test(rust_names_have_no_hash),
		scratch_test(symbols_lose_the_optimisers_suffixes),
		scratch_test(odd_symbols_get_plain_names),
		scratch_test(code_between_symbols_has_no_name),
		scratch_test(libc_functions_have_their_public_names),
		scratch_test(file_is_named_as_the_compiler_was_given_it),
		scratch_test(debug_file_is_found_by_build_id),
		scratch_test(debug_link_is_followed_only_to_the_same_build),
		scratch_test(dwarf_shared_by_dwz_is_read),
		scratch_test(missing_split_dwarf_leaves_symbols_and_lines),
		scratch_test(discarded_code_lends_no_lines),
		scratch_test(deleted_file_is_read_and_overwritten_file_is_not),
		scratch_test(other_files_are_refused),
		scratch_test(every_damaged_byte_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

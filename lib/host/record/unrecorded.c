#include "host/record/unrecorded.h"

#include "shared/session/program.h"
#include "shared/system/cpu.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool is_static(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	size_t count = 0;
	bool lacks_loader = elf && elf_getphdrnum(elf, &count) == 0 && count;
	GElf_Phdr segment;

	for (size_t i = 0; i < count; i++)
		if (gelf_getphdr(elf, (int)i, &segment) && segment.p_type == PT_INTERP)
			lacks_loader = false;
	elf_end(elf);
	return lacks_loader;
}

/* A sanitizer is either linked in, or named among the libraries. */
static bool has_sanitizer(int fd)
{
	static const char *const signs[] = { "__interceptor_malloc", "libasan.so", "liblsan.so",
		                             "libtsan.so", "libclang_rt.asan" };
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	bool found = false;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf_Data *names =
			gelf_getshdr(section, &header) && header.sh_type == SHT_STRTAB
				? elf_getdata(section, NULL)
				: NULL;

		for (size_t i = 0; names && i < COUNT_OF(signs); i++)
			found |= memmem(names->d_buf, names->d_size, signs[i], strlen(signs[i])) !=
			         NULL;
	}
	elf_end(elf);
	return found;
}

bool program_is_go(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	size_t names = 0;
	bool found = false;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; !found && (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
		                           ? elf_strptr(elf, names, header.sh_name)
		                           : NULL;

		found = name && strcmp(name, ".go.buildinfo") == 0;
	}
	elf_end(elf);
	close(fd);
	return found;
}

static bool gains_privileges(const char *path)
{
	struct stat info;

	return (stat(path, &info) == 0 && info.st_mode & (S_ISUID | S_ISGID)) ||
	       getxattr(path, "security.capability", NULL, 0) > 0;
}

/* For a script, the program that really runs. The caller frees it. */
static char *real_program(const char *path)
{
	char *program = lrealpath(path);

	for (int depth = 0; depth < MAX_INTERPRETERS; depth++) {
		char line[256] = "";
		int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		const char *interpreter = fd >= 0 && read(fd, line, sizeof line - 1) > 0
		                                  ? program_interpreter_in(line)
		                                  : NULL;

		if (fd >= 0)
			close(fd);
		if (!interpreter)
			break;
		free(program);
		program = lrealpath(interpreter);
	}
	return program;
}

static char *reason_for(const char *program, const char *runtime_path)
{
	int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	enum program_kind kind = program_kind_of(program);
	bool lacks_loader = fd >= 0 && is_static(fd);
	bool is_sanitized = fd >= 0 && has_sanitizer(fd);

	if (fd >= 0)
		close(fd);
	if (kind == PROGRAM_FOR_MUSL)
		return xstrdup("It uses musl as its C library, and was not recorded; build it "
		               "against glibc.");
	if (kind == PROGRAM_FOR_ANOTHER_MACHINE)
		return xstrdup("It is a 32-bit program, or one for another processor, and was not "
		               "recorded; build it for " CPU_NAME ".");
	if (lacks_loader && program_is_go(program))
		return xstrdup(
			"It is a statically linked Go program, and was not recorded; link its C "
			"code dynamically if it has any, or leave it out with --skip.");
	if (lacks_loader)
		return xstrdup(
			"It is statically linked, so nothing can be preloaded and it was not "
			"recorded; link it dynamically, or with libheaptrace.a.");
	if (is_sanitized)
		return xstrdup(
			"It is built with a sanitizer, which has a heap of its own, so it ran "
			"unrecorded; build it without -fsanitize=address, leak, memory or thread.");
	if (gains_privileges(program))
		return xstrdup(
			"It is setuid, setgid or has file capabilities, so the loader ignores "
			"LD_PRELOAD and it was not recorded; record a copy without them.");
	return xasprintf(
		"It ended before the runtime could start, or could not load it, and was not "
		"recorded; check that it runs alone, that its user can read %s, and that it is in "
		"no sandbox with its own user and network namespaces.",
		runtime_path);
}

void unrecorded_write(struct trace_writer *writer, struct trace_process *process, const char *path,
                      char *const command[], const char *runtime_path)
{
	char *program = real_program(path);
	char *reason = reason_for(program, runtime_path);

	process->executable = program;
	if (!command)
		array_push(&process->command, path);
	for (; command && *command; command++)
		array_push(&process->command, *command);
	struct trace_stream *stream = trace_stream_begin(writer, process);

	trace_stream_gap(stream, reason);
	trace_stream_end(stream, process);
	array_free(&process->command);
	free(reason);
	free(program);
}

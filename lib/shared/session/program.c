#include "shared/session/program.h"

#include "shared/base/compiler.h"
#include "shared/session/environment.h"
#include "shared/system/kernel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t append(char path[PATH_MAX], size_t used, const char *text, size_t length)
{
	length = MIN(length, PATH_MAX - 1 - used);
	memcpy(path + used, text, length);
	path[used + length] = '\0';
	return used + length;
}

static void join(char path[PATH_MAX], const char *folder, size_t folder_length, const char *name)
{
	size_t used = 0;

	if (*(folder_length ? folder : name) != '/' && kernel_call(SYS_getcwd, path, PATH_MAX) > 0)
		used = append(path, strlen(path), "/", 1);
	if (folder_length)
		used = append(path, append(path, used, folder, folder_length), "/", 1);
	append(path, used, name, strlen(name));
}

static bool is_executable_file(const char *path)
{
	struct stat info = { 0 };

	return kernel_call(SYS_newfstatat, AT_FDCWD, path, &info) == 0 && S_ISREG(info.st_mode) &&
	       kernel_call(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

void program_locate(const char *name, bool search, char path[PATH_MAX])
{
	if (!search || strchr(name, '/')) {
		join(path, "", 0, name);
		return;
	}
	const char *folders = environment_find(environ, "PATH");

	for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
		size_t length = strcspn(folders, ":");

		join(path, folders, length, name);
		folders += length;
		if (is_executable_file(path))
			return;
		if (!*folders)
			break;
	}
	append(path, 0, name, strlen(name));
}

const char *program_interpreter_in(char *text)
{
	if (strncmp(text, "#!", 2) != 0)
		return NULL;
	text += 2 + strspn(text + 2, " \t");
	text[strcspn(text, " \t\n")] = '\0';
	return text;
}

union file_head {
	char text[512];
	struct {
		Elf64_Ehdr header;
		Elf64_Phdr segments[7]; /* the loader's path comes before all that is loaded */
	};
};

static enum program_kind kind_of_elf(long fd, const union file_head *head)
{
	char loader[256] = "";

	if (head->header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    head->header.e_machine != CPU_ELF_MACHINE)
		return PROGRAM_FOR_ANOTHER_MACHINE;
	for (size_t i = 0; i < COUNT_OF(head->segments); i++)
		if (head->segments[i].p_type == PT_INTERP)
			kernel_call(SYS_pread64, fd, loader, sizeof loader - 1,
			            head->segments[i].p_offset);
	return strstr(loader, "/ld-musl-") ? PROGRAM_FOR_MUSL : PROGRAM_ORDINARY;
}

enum program_kind program_kind_of(const char *path)
{
	enum program_kind kind = PROGRAM_ORDINARY;
	union file_head head;

	for (int depth = 0; path && depth <= MAX_INTERPRETERS && is_executable_file(path);
	     depth++) {
		long fd = kernel_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);

		if (fd < 0)
			break;
		memset(&head, 0, sizeof head);
		kernel_call(SYS_read, fd, &head, sizeof head - 1);
		if (memcmp(head.text, ELFMAG, SELFMAG) == 0)
			kind = kind_of_elf(fd, &head);
		kernel_call(SYS_close, fd);
		path = program_interpreter_in(head.text);
	}
	return kind;
}

bool program_is_debugger(const char *name)
{
	static const char *const prefixes[] = { "gdb", "lldb", "rr", "ltrace", "dlv" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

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

bool program_is_for_another_machine(const char *path)
{
	Elf64_Ehdr header = { 0 };
	long fd = is_executable_file(path)
	                  ? kernel_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC)
	                  : -1;

	if (fd < 0)
		return false;
	kernel_call(SYS_read, fd, &header, sizeof header);
	kernel_call(SYS_close, fd);
	return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
	       (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != CPU_ELF_MACHINE);
}

bool program_is_debugger(const char *name)
{
	static const char *const prefixes[] = { "gdb", "lldb", "rr", "ltrace", "dlv" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

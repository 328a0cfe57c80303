#include "host/symbols/elf_file.h"

#include "host/symbols/debuginfod.h"
#include "host/util/memory.h"
#include "shared/base/compiler.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* What a debug file must match: the build ID, or where there is none, the whole file's CRC. */
struct identity {
	const char *build_id;
	GElf_Word crc;
};

static char *as_hex(const unsigned char *bytes, size_t size)
{
	char *text = xcalloc(2 * size + 1, 1);

	for (size_t i = 0; i < size; i++)
		sprintf(text + 2 * i, "%02x", bytes[i]);
	return text;
}

/* .debug_sup: a version of two bytes, whether this is the shared file, a name, and a checksum. */
static bool read_supplement(const struct elf_file *file, bool is_shared, struct shared_link *link)
{
	Elf_Scn *section = elf_file_named_section(file, ".debug_sup");
	GElf_Shdr header;

	if (gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED)
		elf_compress(section, 0, 0);
	const Elf_Data *data = elf_getdata(section, NULL);

	if (!data || !data->d_buf || data->d_size < 5)
		return false;
	const uint8_t *bytes = data->d_buf;
	const uint8_t *last = bytes + data->d_size - 1;
	const uint8_t *name_end = memchr(bytes + 3, '\0', data->d_size - 4);

	/* The checksum's size is a LEB128 number, and no hash needs a second byte for it. */
	if (bytes[2] != is_shared || !name_end || name_end[1] > MIN(last - name_end - 1, 0x7F))
		return false;
	*link = (struct shared_link){ (const char *)bytes + 3, name_end + 2, name_end[1] };
	return link->id_size;
}

bool elf_file_supplement(const struct elf_file *file, struct shared_link *link)
{
	return read_supplement(file, false, link);
}

static struct elf_file *identified(struct elf_file *file, const char *path)
{
	struct shared_link own;
	const void *id;

	if (elf_kind(file->elf) != ELF_K_ELF) {
		elf_file_close(file);
		return NULL;
	}
	ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);

	if (id_size > 0)
		file->build_id = as_hex(id, (size_t)id_size);
	else if (read_supplement(file, true, &own))
		file->build_id = as_hex(own.id, own.id_size);
	file->path = xstrdup(path);
	return file;
}

struct elf_file *elf_file_open(int fd, const char *path)
{
	struct elf_file *file = xcalloc(1, sizeof *file);

	file->fd = fd;
	elf_version(EV_CURRENT);
	if (fstat(fd, &file->when_opened) == 0 && S_ISREG(file->when_opened.st_mode))
		file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	return identified(file, path);
}

struct elf_file *elf_file_of_image(char *image, size_t size, const char *path)
{
	struct elf_file *file = xcalloc(1, sizeof *file);

	file->fd = -1;
	file->image = image;
	file->elf = elf_memory(image, size);
	return identified(file, path);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->fd >= 0)
		close(file->fd);
	free(file->image);
	free(file->path);
	free(file->build_id);
	free(file);
}

bool elf_file_changed(const struct elf_file *file)
{
	const struct stat *then = &file->when_opened;
	struct stat now;

	if (fstat(file->fd, &now) != 0 || now.st_size != then->st_size)
		return true;
	if (now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
	    now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
		return false;
	/* It may only have been touched. */
	struct elf_file *again = elf_file_open(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->path);
	bool same = again && again->build_id && file->build_id &&
	            strcmp(again->build_id, file->build_id) == 0;

	elf_file_close(again);
	return !same;
}

Elf_Scn *elf_file_section(const struct elf_file *file, GElf_Word type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return section;
	return NULL;
}

Elf_Scn *elf_file_named_section(const struct elf_file *file, const char *wanted)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;
		const char *name = elf_strptr(file->elf, names, header.sh_name);

		if (name && strcmp(name, wanted) == 0)
			return section;
	}
	return NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return elf_file_named_section(file, ".debug_info") ||
	       elf_file_named_section(file, ".zdebug_info");
}

static bool matches(const struct elf_file *file, struct identity wanted)
{
	size_t size;

	if (wanted.build_id)
		return file->build_id && strcmp(file->build_id, wanted.build_id) == 0;
	const char *bytes = elf_rawfile(file->elf, &size);

	return bytes && crc32_z(0, (const Bytef *)bytes, size) == wanted.crc;
}

/* Frees `path`. */
static struct elf_file *open_matching(char *path, struct identity wanted)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd, path);

	free(path);
	if (!file || matches(file, wanted))
		return file;
	elf_file_close(file);
	return NULL;
}

/* Looks for `relative`, which it frees, under each folder of debug files. */
static struct elf_file *search_debug_dirs(char *relative, struct identity wanted)
{
	const char *chosen = getenv("HEAPTRACE_DEBUG_DIRS");
	char *list = xasprintf("%s:" SYSTEM_DEBUG_DIR, chosen ? chosen : "");
	struct elf_file *found = NULL;
	char *rest = list;

	for (const char *dir; !found && (dir = strsep(&rest, ":"));)
		if (*dir)
			found = open_matching(xasprintf("%s/%s", dir, relative), wanted);
	free(list);
	free(relative);
	return found;
}

static struct elf_file *find_by_build_id(const char *id)
{
	return search_debug_dirs(xasprintf(".build-id/%.2s/%s.debug", id, id + 2),
	                         (struct identity){ .build_id = id });
}

/* With its final slash. Links are resolved, since names are relative to the real file. */
static char *folder_of(const struct elf_file *file)
{
	char *path = lrealpath(file->path);

	path[lbasename(path) - path] = '\0';
	return path;
}

static struct elf_file *find_by_link(const struct elf_file *file)
{
	struct identity wanted = { .build_id = file->build_id };
	const char *name = dwelf_elf_gnu_debuglink(file->elf, &wanted.crc);

	if (!name)
		return NULL;
	char *folder = folder_of(file);
	struct elf_file *found = NULL;

	/* A debug file may bear the program's name, and the program matches its own build ID. */
	if (strcmp(name, lbasename(file->path)) != 0)
		found = open_matching(xasprintf("%s%s", folder, name), wanted);
	if (!found)
		found = open_matching(xasprintf("%s.debug/%s", folder, name), wanted);
	if (!found)
		found = search_debug_dirs(xasprintf("%s%s", folder, name), wanted);
	if (!found)
		found = search_debug_dirs(xstrdup(name), wanted);
	free(folder);
	return found;
}

struct elf_file *elf_file_find_debug(const struct elf_file *file)
{
	struct elf_file *found = file->build_id ? find_by_build_id(file->build_id) : NULL;

	return found ? found : find_by_link(file);
}

static struct elf_file *fetch_by_build_id(const char *id)
{
	char *path = debuginfod_fetch(id);

	return path ? open_matching(path, (struct identity){ .build_id = id }) : NULL;
}

struct elf_file *elf_file_fetch_debug(const struct elf_file *file)
{
	return file->build_id ? fetch_by_build_id(file->build_id) : NULL;
}

struct elf_file *elf_file_find_shared(const struct elf_file *file, const struct shared_link *link)
{
	const char *name = link->name;
	char *id = as_hex(link->id, link->id_size);
	char *folder = folder_of(file);
	struct identity wanted = { .build_id = id };
	struct elf_file *found = find_by_build_id(id);

	if (!found)
		found = open_matching(xasprintf("%s%s", *name == '/' ? "" : folder, name), wanted);
	/* A package of debug files that was unpacked somewhere else. */
	if (!found && strncmp(name, SYSTEM_DEBUG_DIR, strlen(SYSTEM_DEBUG_DIR)) == 0)
		found = search_debug_dirs(xstrdup(name + strlen(SYSTEM_DEBUG_DIR)), wanted);
	if (!found)
		found = fetch_by_build_id(id);
	free(folder);
	free(id);
	return found;
}

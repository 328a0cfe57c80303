#include "host/symbols/compressed.h"

#include "host/util/memory.h"

#include <lzma.h>
#include <zstd.h>

enum {
	COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which glibc has from 2.37 on */
	LARGEST_SYMBOL_FILE = 1 << 30,
	/* Keeps a damaged header from claiming huge memory. */
	LARGEST_RATIO = 1024
};

struct elf_file *compressed_symbols(const struct elf_file *file)
{
	const Elf_Data *packed = elf_rawdata(elf_file_named_section(file, ".gnu_debugdata"), NULL);

	if (!packed || !packed->d_buf)
		return NULL;
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret status = lzma_stream_decoder(&stream, LARGEST_SYMBOL_FILE, 0);
	ARRAY(char) image = { 0 };

	while (status == LZMA_OK && image.count < LARGEST_SYMBOL_FILE) {
		array_reserve(&image, image.count + packed->d_size);
		stream.next_out = (uint8_t *)image.items + image.count;
		stream.avail_out = image.capacity - image.count;
		status = lzma_code(&stream, LZMA_FINISH);
		image.count = stream.total_out;
	}
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		return elf_file_of_image(image.items, image.count, file->path);
	array_free(&image);
	return NULL;
}

/* How large the section will be, or 0 unless it is left to us. libelf has zstd from 0.189 on. */
static size_t unpacked_size(Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Chdr packing;

	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
	    !gelf_getchdr(section, &packing) || packing.ch_type != COMPRESSED_BY_ZSTD ||
	    packing.ch_size / LARGEST_RATIO > header.sh_size)
		return 0;
	return elf_compress(section, 0, 0) < 0 ? packing.ch_size : 0;
}

/* Unpacks the section to `offset` in the copy, and points its header there. */
static void unpack_section(struct elf_file *copy, Elf_Scn *section, size_t offset, size_t size)
{
	const Elf_Data *packed = elf_rawdata(section, NULL);
	Elf64_Shdr *header = elf64_getshdr(elf_getscn(copy->elf, elf_ndxscn(section)));

	if (!packed || !header ||
	    ZSTD_decompress(copy->image + offset, size, (char *)packed->d_buf + sizeof(Elf64_Chdr),
	                    packed->d_size - sizeof(Elf64_Chdr)) != size)
		return;
	header->sh_flags &= ~(Elf64_Xword)SHF_COMPRESSED;
	header->sh_offset = offset;
	header->sh_size = size;
}

struct elf_file *compressed_sections_unpacked(const struct elf_file *file)
{
	size_t file_size;
	const char *bytes = elf_rawfile(file->elf, &file_size);
	size_t added = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		added += unpacked_size(section);
	if (!bytes || !added)
		return NULL;
	struct elf_file *copy = elf_file_of_image(xmemdup(bytes, file_size, file_size + added),
	                                          file_size + added, file->path);
	size_t offset = file_size;

	for (Elf_Scn *section = NULL; copy && (section = elf_nextscn(file->elf, section));) {
		size_t size = unpacked_size(section);

		if (size && size <= file_size + added - offset) {
			unpack_section(copy, section, offset, size);
			offset += size;
		}
	}
	return copy;
}

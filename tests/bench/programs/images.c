/* Runs one of stb's codecs, or its scaler, on a made-up picture: images jpeg|png|resize ROUNDS */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	SIDE = 768,
	CHANNELS = 3,
	STRIDE = SIDE * CHANNELS,
	BYTES = SIDE * STRIDE
};

static void append(void *file, void *data, int size)
{
	fwrite(data, 1, size, file);
}

static unsigned char *through_codec(const unsigned char *pixels, const char *codec)
{
	char *encoded = NULL;
	size_t size = 0;
	int width = 0;
	int height = 0;
	FILE *file = open_memstream(&encoded, &size);

	if (strcmp(codec, "png") == 0)
		stbi_write_png_to_func(append, file, SIDE, SIDE, CHANNELS, pixels, STRIDE);
	else
		stbi_write_jpg_to_func(append, file, SIDE, SIDE, CHANNELS, pixels, 90);
	fclose(file);
	unsigned char *decoded = stbi_load_from_memory((unsigned char *)encoded, (int)size, &width,
	                                               &height, NULL, CHANNELS);

	free(encoded);
	return decoded;
}

static unsigned char *zoomed(const unsigned char *pixels)
{
	unsigned char *result = malloc(BYTES);

	stbir_resize_uint8(pixels, SIDE - 50, SIDE - 50, STRIDE, result, SIDE, SIDE, STRIDE,
	                   CHANNELS);
	return result;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	unsigned char *pixels = malloc(BYTES);
	unsigned sum = 0;

	for (unsigned i = 0; i < BYTES; i++)
		pixels[i] = (i % STRIDE) * (i / STRIDE) / 512 + i % CHANNELS * 60 +
		            (i * i * 2654435761U >> 30);
	for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
		unsigned char *next = strcmp(argv[1], "resize") == 0
		                              ? zoomed(pixels)
		                              : through_codec(pixels, argv[1]);

		free(pixels);
		pixels = next;
	}
	for (unsigned i = 0; i < BYTES; i++)
		sum = sum * 31 + pixels[i];
	printf("%08x\n", sum);
	free(pixels);
	return 0;
}

/*
 * Where the kernel meets a page guard it raises no signal: the call comes back short, or with
 * EFAULT, and the bug would pass unseen. So for a buffer that reaches a guard, we make the access.
 */
#undef _FORTIFY_SOURCE

#include "guest/hooks/start.h"
#include "guest/loader/originals.h"
#include "shared/heap/heap.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#undef fread_unlocked
#undef fwrite_unlocked

/* Room for input that may not fit its buffer; NULL if it is sure to. */
static void *landing_for(const void *buffer, size_t size)
{
	runtime_start();
	return heap_reaches_page_guard(buffer, size) ? pages_map(size) : NULL;
}

/* Only what really came in is an error. */
static ssize_t deliver(void *buffer, void *landing, size_t size, ssize_t received)
{
	if (received > 0)
		memcpy(buffer, landing, MIN(size, (size_t)received));
	pages_unmap(landing);
	return received;
}

static void touch_output(const void *buffer, size_t size)
{
	const char *bytes = buffer;

	runtime_start();
	if (!heap_reaches_page_guard(buffer, size))
		return;
	for (size_t at = 0; at < size && heap_owns(bytes + at);
	     at += PAGE_BYTES - (uintptr_t)(bytes + at) % PAGE_BYTES)
		(void)*(const volatile char *)(bytes + at);
}

#define RECEIVE(next, fd, buffer, size, ...)                                                       \
	void *landing = landing_for(buffer, size);                                                 \
                                                                                                   \
	if (!landing)                                                                              \
		return next(fd, buffer, size, ##__VA_ARGS__);                                      \
	return deliver(buffer, landing, size, next(fd, landing, size, ##__VA_ARGS__))

EXPORTED ssize_t read(int fd, void *buffer, size_t size)
{
	RECEIVE(ORIGINAL(read), fd, buffer, size);
}

EXPORTED ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
	RECEIVE(ORIGINAL(pread), fd, buffer, size, offset);
}

EXPORTED ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
	RECEIVE(ORIGINAL(recv), fd, buffer, size, flags);
}

EXPORTED ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG sender,
                          socklen_t *sender_size)
{
	RECEIVE(ORIGINAL(recvfrom), fd, buffer, size, flags, sender, sender_size);
}

/* stdio hands a big buffer straight to the kernel. */
static size_t read_items(void *const *original, void *buffer, size_t item_size, size_t count,
                         FILE *stream)
{
	size_t size = item_size * count;
	void *landing = landing_for(buffer, size);
	__typeof__(fread) *next = *original;

	if (!landing)
		return next(buffer, item_size, count, stream);
	return (size_t)deliver(buffer, landing, size, (ssize_t)next(landing, 1, size, stream)) /
	       item_size;
}

EXPORTED size_t fread(void *buffer, size_t item_size, size_t count, FILE *stream)
{
	return read_items(&originals.fread, buffer, item_size, count, stream);
}

EXPORTED size_t fread_unlocked(void *buffer, size_t item_size, size_t count, FILE *stream)
{
	return read_items(&originals.fread_unlocked, buffer, item_size, count, stream);
}

EXPORTED ssize_t write(int fd, const void *buffer, size_t size)
{
	touch_output(buffer, size);
	return ORIGINAL(write)(fd, buffer, size);
}

EXPORTED ssize_t pwrite(int fd, const void *buffer, size_t size, off_t offset)
{
	touch_output(buffer, size);
	return ORIGINAL(pwrite)(fd, buffer, size, offset);
}

EXPORTED ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
	touch_output(buffer, size);
	return ORIGINAL(send)(fd, buffer, size, flags);
}

EXPORTED ssize_t sendto(int fd, const void *buffer, size_t size, int flags,
                        __CONST_SOCKADDR_ARG receiver, socklen_t receiver_size)
{
	touch_output(buffer, size);
	return ORIGINAL(sendto)(fd, buffer, size, flags, receiver, receiver_size);
}

EXPORTED size_t fwrite(const void *buffer, size_t item_size, size_t count, FILE *stream)
{
	touch_output(buffer, item_size * count);
	return ORIGINAL(fwrite)(buffer, item_size, count, stream);
}

EXPORTED size_t fwrite_unlocked(const void *buffer, size_t item_size, size_t count, FILE *stream)
{
	touch_output(buffer, item_size * count);
	return ORIGINAL(fwrite_unlocked)(buffer, item_size, count, stream);
}

/* Their names in a program compiled with _FILE_OFFSET_BITS=64. */
EXPORTED __typeof__(pread) pread64 __attribute__((alias("pread")));
EXPORTED __typeof__(pwrite) pwrite64 __attribute__((alias("pwrite")));

#include "guest/access/system_call_buffers.h"

#include "guest/access/range_check.h"
#include "guest/access/system_call_table.h"
#include "shared/system/kernel.h"

#include <sys/socket.h>
#include <sys/uio.h>

struct checker {
	const struct instruction_site *site;
	bool is_after; /* the call has succeeded */
	size_t moved;  /* of the bytes that its result counts, those not yet accounted for */
};

/*
 * At a page guard, or in a big freed block, the kernel would fail the call. An access of our own
 * faults instead, which reports the error and opens the page.
 */
static void open_guards(uintptr_t address, size_t size, bool is_write)
{
	for (uintptr_t at = address; at - address < size && !heap_valid_bytes(at);
	     at = ROUND_UP(at + 1, PAGE_BYTES)) {
		if (kernel_page_is_readable(ROUND_DOWN(at, PAGE_BYTES)))
			return;
		if (is_write)
			atomic_fetch_or((volatile _Atomic char *)at, 0);
		else
			(void)*(const volatile char *)at;
	}
}

static void check_input(const struct checker *checker, uintptr_t address, size_t size)
{
	if (checker->is_after || range_is_valid(address, size))
		return;
	range_report(checker->site, address, size, false);
	open_guards(address, size, false);
}

static void check_output(const struct checker *checker, uintptr_t address, size_t size)
{
	if (checker->is_after)
		range_check(checker->site, address, size, true);
	else
		open_guards(address, size, true);
}

static void check_counted_output(struct checker *checker, uintptr_t address, size_t size)
{
	size = checker->is_after ? MIN(size, checker->moved) : size;
	checker->moved -= size;
	check_output(checker, address, size);
}

static void check_string(const struct checker *checker, uintptr_t address)
{
	size_t valid = heap_valid_bytes(address);
	size_t length = 0;

	if (checker->is_after || valid == SIZE_MAX)
		return;
	while (length < valid && ((const volatile char *)address)[length])
		length++;
	check_input(checker, address, length + 1);
}

/* Checks a structure that leads to other buffers. False if it cannot be read: the call then fails.
 */
static bool may_follow(const struct checker *checker, const void *structure, size_t size)
{
	check_input(checker, (uintptr_t)structure, size);
	return kernel_can_read(structure, size);
}

static void check_strings(const struct checker *checker, const uintptr_t *strings)
{
	for (const uintptr_t *at = strings; !checker->is_after; at++) {
		bool is_on_new_page =
			at == strings || ((uintptr_t)(at + 1) - 1) % PAGE_BYTES < sizeof *at;

		check_input(checker, (uintptr_t)at, sizeof *at);
		if ((is_on_new_page && !kernel_can_read(at, sizeof *at)) || !*at)
			return;
		check_string(checker, *at);
	}
}

static void check_parts(struct checker *checker, const struct iovec *parts, size_t count,
                        bool is_output)
{
	if (count > UIO_MAXIOV || (checker->is_after && !is_output) ||
	    !may_follow(checker, parts, count * sizeof *parts))
		return;
	for (size_t i = 0; i < count; i++) {
		if (is_output)
			check_counted_output(checker, (uintptr_t)parts[i].iov_base,
			                     parts[i].iov_len);
		else
			check_input(checker, (uintptr_t)parts[i].iov_base, parts[i].iov_len);
	}
}

/* The kernel gives the length that an address has, which may be more than it had room to write. */
static void check_socket_address(const struct checker *checker, uintptr_t address, socklen_t length)
{
	check_output(checker, address, MIN(length, sizeof(sa_family_t)));
}

static void check_message(struct checker *checker, const struct msghdr *message, bool is_output)
{
	if ((checker->is_after && !is_output) || !may_follow(checker, message, sizeof *message))
		return;
	check_parts(checker, message->msg_iov, message->msg_iovlen, is_output);
	if (is_output) {
		check_socket_address(checker, (uintptr_t)message->msg_name, message->msg_namelen);
		check_output(checker, (uintptr_t)message->msg_control, message->msg_controllen);
	} else {
		check_input(checker, (uintptr_t)message->msg_name, message->msg_namelen);
		check_input(checker, (uintptr_t)message->msg_control, message->msg_controllen);
	}
}

static void check_messages(struct checker *checker, const struct mmsghdr *messages, size_t count,
                           bool is_output)
{
	count = MIN(checker->is_after ? checker->moved : count, (size_t)UIO_MAXIOV);
	for (size_t i = 0; i < count && may_follow(checker, &messages[i], sizeof *messages); i++) {
		checker->moved = messages[i].msg_len;
		check_message(checker, &messages[i].msg_hdr, is_output);
	}
}

static void check_buffer(struct checker *checker, const struct system_call *call,
                         struct call_buffer buffer)
{
	uintptr_t address = call->arguments[buffer.pointer];
	/* A count that the kernel takes as an int may have anything in its register's upper half.
	 */
	size_t count = buffer.count == NO_COUNT ? 1 : (uint32_t)call->arguments[buffer.count];

	switch ((enum buffer_kind)buffer.kind) {
	case BUFFER_NONE:
		break;
	case BUFFER_IN:
		check_input(checker, address, count * buffer.unit);
		break;
	case BUFFER_OUT:
		check_output(checker, address, count * buffer.unit);
		break;
	case BUFFER_OUT_COUNTED:
		checker->moved *= buffer.unit;
		check_counted_output(checker, address, count * buffer.unit);
		break;
	case BUFFER_OUT_IF_ANY:
		check_output(checker, address,
		             checker->is_after && !call->result ? 0 : buffer.unit);
		break;
	case BUFFER_STRING:
		check_string(checker, address);
		break;
	case BUFFER_STRINGS:
		check_strings(checker, (const uintptr_t *)address);
		break;
	case BUFFER_PARTS_IN:
	case BUFFER_PARTS_OUT:
		check_parts(checker, (const struct iovec *)address, count,
		            buffer.kind == BUFFER_PARTS_OUT);
		break;
	case BUFFER_MESSAGE_IN:
	case BUFFER_MESSAGE_OUT:
		check_message(checker, (const struct msghdr *)address,
		              buffer.kind == BUFFER_MESSAGE_OUT);
		break;
	case BUFFER_MESSAGES_IN:
	case BUFFER_MESSAGES_OUT:
		check_messages(checker, (const struct mmsghdr *)address, count,
		               buffer.kind == BUFFER_MESSAGES_OUT);
		break;
	case BUFFER_SOCKET_ADDRESS:
	case BUFFER_OUT_SIZED: {
		const socklen_t *length = (const socklen_t *)call->arguments[buffer.count];

		if (heap_valid_bytes(address) == SIZE_MAX ||
		    !may_follow(checker, length, sizeof *length))
			break;
		if (buffer.kind == BUFFER_OUT_SIZED)
			check_output(checker, address, *length);
		else
			check_socket_address(checker, address, *length);
		break;
	}
	}
}

static void check_all(const struct system_call *call, struct checker *checker)
{
	const struct call_buffer *buffers = system_call_buffers(call->number);

	for (size_t i = 0; buffers && i < MAX_CALL_BUFFERS && buffers[i].kind != BUFFER_NONE; i++)
		if (call->arguments[buffers[i].pointer])
			check_buffer(checker, call, buffers[i]);
}

void system_call_check_before(const struct system_call *call, const struct instruction_site *site)
{
	check_all(call, &(struct checker){ .site = site });
}

void system_call_check_after(const struct system_call *call, const struct instruction_site *site)
{
	if (call->result >= 0)
		check_all(call, &(struct checker){ site, true, (size_t)call->result });
}

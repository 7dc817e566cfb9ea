#include "debuginfo/lookup.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "binary/elf/guard.h"
#include "debuginfo/packages.h"

#define MAX_MESSAGE (64 * MIB)

/* A message is its size as four bytes, and then those bytes. */
static bool send_message(int socket, const struct buffer *message)
{
	uint32_t size = message->size;
	struct iovec parts[] = {{&size, sizeof(size)}, {message->data, size}};
	struct msghdr header = {.msg_iov = parts, .msg_iovlen = ARRAY_LENGTH(parts)};

	return sendmsg(socket, &header, MSG_NOSIGNAL) == (ssize_t)(sizeof(size) + size);
}

static bool receive_bytes(int socket, void *bytes, size_t size)
{
	return size == 0 ||
	       TEMP_FAILURE_RETRY(recv(socket, bytes, size, MSG_WAITALL)) == (ssize_t)size;
}

bool lookup_receive(int socket, struct buffer *ret)
{
	uint32_t size;

	ret->size = 0;
	return receive_bytes(socket, &size, sizeof(size)) && size <= MAX_MESSAGE &&
	       receive_bytes(socket, buffer_extend(ret, size), size);
}

static void put_text(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text) + 1);
}

bool lookup_send(int socket, const struct lookup_question *question, int64_t time_limit)
{
	AUTO_BUFFER struct buffer message = {0};
	struct timeval limit = {time_limit / SECOND, time_limit % SECOND / MICROSECOND};

	buffer_varint(&message, question->kind);
	put_text(&message, question->module.path);
	put_text(&message, question->module.build_id);
	buffer_varint(&message, question->module.pid_count);
	for (size_t i = 0; i < question->module.pid_count; i++)
		buffer_varint(&message, question->module.pids[i]);
	for (size_t i = 0; i < question->address_count; i++)
		buffer_varint(&message, question->addresses[i]);
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	return send_message(socket, &message);
}

static void answer(const struct places *places, struct package_lists *lists, struct cursor in,
                   struct buffer *out)
{
	uint32_t pids[MAX_PIDS_FOR_A_MODULE];
	enum lookup_kind kind = cursor_below(&in, LOOKUP_KIND_COUNT);
	struct wanted_module module = {.pids = pids};
	struct module_files files;
	guard_flag faulted = false;
	GUARD_MAPPINGS(&faulted);

	module.path = cursor_text(&in);
	module.build_id = cursor_text(&in);
	module.pid_count = cursor_below(&in, MAX_PIDS_FOR_A_MODULE + 1);
	for (size_t i = 0; i < module.pid_count; i++)
		pids[i] = cursor_varint(&in);
	if (in.overrun)
		return;
	places_search(places, &module, &files);
	if (kind == LOOKUP_PACKAGE) {
		struct package_advice advice = package_advice(lists, &module, &files);
		put_text(out, advice.package);
		put_text(out, advice.command);
		buffer_varint(out, advice.is_in_container);
	} else {
		buffer_varint(out, module_files_identity(&files));
	}
	for (struct binary_name name; kind == LOOKUP_NAMES && in.left && !in.overrun;)
		put_text(out, module_files_name(&files, module.path, cursor_varint(&in), &name)
		                      ? name.text
		                      : "");
	module_files_deinit(&files);
}

void lookup_serve(int socket, const struct places *places)
{
	AUTO_BUFFER struct buffer question = {0};
	AUTO_BUFFER struct buffer reply = {0};
	struct package_lists lists = {0};

	while (lookup_receive(socket, &question)) {
		reply.size = 0;
		answer(places, &lists, cursor_over(question.data, question.size), &reply);
		if (!send_message(socket, &reply))
			break;
	}
	package_lists_deinit(&lists);
}

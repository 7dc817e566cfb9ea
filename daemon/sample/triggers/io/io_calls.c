#include "sample/triggers/io/io_calls.h"

#include "base/memory.h"
#include "base/text.h"
#include "sample/triggers/syscall/call_names.h"

/* A call that copies between two files counts for the one that it writes. */
static const struct {
	const char *name;
	enum io_shape shape;
} calls[] = {
	{"read", IO_FIRST},
	{"readv", IO_FIRST},
	{"pread64", IO_FIRST},
	{"preadv", IO_FIRST},
	{"preadv2", IO_FIRST},
	{"write", IO_FIRST},
	{"writev", IO_FIRST},
	{"pwrite64", IO_FIRST},
	{"pwritev", IO_FIRST},
	{"pwritev2", IO_FIRST},
	{"recv", IO_FIRST},
	{"recvfrom", IO_FIRST},
	{"recvmsg", IO_FIRST},
	{"recvmmsg", IO_MESSAGES},
	{"recvmmsg_time64", IO_MESSAGES},
	{"send", IO_FIRST},
	{"sendto", IO_FIRST},
	{"sendmsg", IO_FIRST},
	{"sendmmsg", IO_MESSAGES},
	{"sendfile", IO_FIRST},
	{"sendfile64", IO_FIRST},
	{"splice", IO_THIRD},
	{"copy_file_range", IO_THIRD},
	{"fsync", IO_FIRST},
	{"fdatasync", IO_FIRST},
	{"sync_file_range", IO_FIRST},
	{"syncfs", IO_FIRST},
	{"sync", IO_NO_FILE},
	{"msync", IO_NO_FILE},
};

enum io_shape io_call_shape(uint64_t call)
{
	char name[LEAF_NAME_SIZE];

	call_name(call, name);
	for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
		if (text_equal(calls[i].name, name))
			return calls[i].shape;
	return IO_NONE;
}

int io_calls_check(const struct call_list *list, struct error *error)
{
	char name[LEAF_NAME_SIZE];

	for (uint64_t slot = 0; list->is_given && slot < CALL_SLOTS; slot++) {
		if (!call_list_passes(list, slot) || io_call_shape(call_in_slot(slot)))
			continue;
		call_name(call_in_slot(slot), name);
		return fail(error, -EINVAL,
		            "%s is no read, write, send, receive or sync: use --type syscall",
		            name);
	}
	return 0;
}

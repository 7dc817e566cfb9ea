/* The options of syscall and io captures. */
#include "sample/capture_request.h"
#include "sample/triggers/io/io_calls.h"
#include "sample/triggers/syscall/call_names.h"
#include "sample/triggers/syscall/syscall_shared.h"

static const struct option_spec specs[] = {
	{"syscall", .argument = "LIST", .help = "only these system calls, such as read,fsync",
         FIELD(option_call_list, syscall_parameters, calls)},
	{0},
};

static int check(const struct trigger_parameters *parameters, enum profile_type type,
                 struct error *error)
{
	if (type == PROFILE_SYSCALL)
		return 0;
	return io_calls_check(&SYSCALL_PARAMETERS(*parameters)->calls, error);
}

const struct parameter_table syscall_parameters = {
	{"For syscall and io", specs},
	.types = 1U << PROFILE_SYSCALL | 1U << PROFILE_IO | 1U << PROFILE_IO_TIME,
	.type_names = "syscall or io",
	.check = check,
};

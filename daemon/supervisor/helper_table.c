/* Every helper, and all that it may do. */
#include "base/clock.h"
#include "supervisor/helpers.h"
#include "supervisor/map_helper.h"
#include "supervisor/symbol_helpers.h"

const struct helper_spec helper_table[HELPER_KIND_COUNT] = {
	[HELPER_LINES] =
		{
			.name = "ember-lines",
			.run = lines_helper_run,
			.capabilities =
				CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_SYS_PTRACE),
			.permissions = MAY_FORK,
			.time_limit = 3 * MINUTE,
		},
	[HELPER_NAMES] =
		{
			.name = "ember-names",
			.run = names_helper_run,
			.capabilities =
				CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_SYS_PTRACE),
			.permissions = MAY_FORK | MAY_EXECUTE,
			.time_limit = 3 * MINUTE,
		},
	[HELPER_MAP] =
		{
			.name = "ember-jvm",
			.run = map_helper_run,
			.stays_root = true, /* Until it has found out whose the process is. */
			.capabilities = CAPABILITY(CAP_DAC_READ_SEARCH) |
                                        CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_SETUID) |
                                        CAPABILITY(CAP_SETGID),
			.permissions = MAY_USE_UNIX_SOCKETS | MAY_ATTACH,
			.time_limit = 20 * SECOND,
		},
	[HELPER_DEBUGINFOD] =
		{
			.name = "ember-fetch",
			.run = debuginfod_helper_run,
			.permit = debuginfod_helper_permit,
			.prepare = debuginfod_helper_prepare,
			.permissions = MAY_USE_NETWORK | MAY_MANAGE_FILES | MAY_FORK,
			.time_limit = 15 * MINUTE,
		},
};

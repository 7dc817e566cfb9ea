/* The system calls that a confined process may make. Every other one fails with ENOSYS. */
#pragma once

/* What a process may do beyond computing, reading files, and using the sockets that it has. */
enum permission {
	MAY_USE_UNIX_SOCKETS = 1 << 0,
	MAY_USE_NETWORK = 1 << 1, /* And Unix sockets, which looking up a name may take. */
	MAY_SAMPLE = 1 << 2,
	MAY_MANAGE_FILES = 1 << 3,
	MAY_FORK = 1 << 4,
	MAY_ATTACH = 1 << 5, /* Become a process's user, and signal it. */
	MAY_EXECUTE = 1 << 6, /* The program stays under the same filter. */
};

/* For the calling thread and all that it starts, for good. 0 or -errno. */
int system_calls_limit(unsigned permissions);

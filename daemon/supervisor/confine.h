/* Taking from a new process every right that it does not need. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/capability.h>
#include <sys/types.h>

#include "base/error.h"
#include "supervisor/system_calls.h"

struct account {
	uid_t uid;
	gid_t gid;
};

/*
 * A NULL `name` means the user "ember", or an unused id if there is none. A caller other than root
 * gets its own account.
 */
int account_find(const char *name, struct account *ret, struct error *error);
/* Checks that children will be able to switch to this account. */
int account_check(const struct account *account, struct error *error);
/* A NULL `name` means the group "ember". Gives -1 if that is absent, or if not run as root. */
int group_find(const char *name, gid_t *ret, struct error *error);

#define CAPABILITY(number) (UINT64_C(1) << (number))

struct confinement {
	const struct account *account; /* NULL to stay the supervisor's user. */
	uint64_t capabilities; /* To keep, as far as this process has them. */
	unsigned permissions; /* enum permission */
	int signal_when_orphaned;
};

uint64_t capabilities_held(void);

/* Applies to the calling process, which must have one thread. */
int confine(const struct confinement *confinement, struct error *error);

/* Closes every descriptor but stderr and those given, and points stdin and stdout at /dev/null. */
void keep_only_descriptors(const int *fds, size_t count);

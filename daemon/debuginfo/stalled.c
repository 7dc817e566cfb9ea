#include "debuginfo/stalled.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "binary/elf/guard.h"

#define SEARCH_TIMEOUT (5 * SECOND)
/* The next search starts after this wait, so that stalled searches time out in parallel. */
#define HEAD_START (50 * MILLISECOND)

struct trials {
	int done[2];
	pid_t *children; /* By module, while its search lasts. */
	size_t pending;
};

static _Noreturn void try_search(const struct places *places, const struct wanted_module *wanted,
                                 int done_fd, uint32_t module)
{
	struct module_files files;
	guard_flag faulted = false;
	GUARD_MAPPINGS(&faulted);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	places_search(places, wanted, &files);
	module_files_deinit(&files);
	_exit(write(done_fd, &module, sizeof(module)) < 0);
}

/* Waits for one search to end. False if none does. */
static bool take_result(struct trials *trials, int64_t deadline)
{
	struct pollfd done = {trials->done[0], POLLIN};
	uint32_t module;

	if (poll(&done, 1, time_until(deadline) / MILLISECOND) <= 0 ||
	    read(done.fd, &module, sizeof(module)) != sizeof(module))
		return false;
	waitpid(trials->children[module], NULL, 0);
	trials->children[module] = 0;
	trials->pending--;
	return true;
}

bool *find_stalled_modules(const struct unresolved *unresolved, const struct profile *profile,
                           const struct places *places)
{
	bool *is_stalled = allocate(unresolved->count, sizeof(bool));
	AUTO_FREE pid_t *children = allocate(unresolved->count, sizeof(pid_t));
	struct trials trials = {.children = children};

	if (!places->running || pipe2(trials.done, O_CLOEXEC) < 0)
		return is_stalled;
	for (uint32_t id = 0; id < unresolved->count; id++) {
		if (!unresolved->modules[id].frames.count)
			continue;
		struct wanted_module wanted = unresolved_wanted(unresolved, profile, id);
		int64_t deadline = monotonic_now() + HEAD_START;
		children[id] = fork();
		if (children[id] == 0)
			try_search(places, &wanted, trials.done[1], id);
		trials.pending += children[id] > 0;
		while (children[id] > 0 && take_result(&trials, deadline))
			continue;
	}
	close(trials.done[1]);
	int64_t deadline = monotonic_now() + SEARCH_TIMEOUT;
	while (trials.pending && take_result(&trials, deadline))
		continue;
	close(trials.done[0]);
	for (uint32_t id = 0; id < unresolved->count; id++)
		is_stalled[id] = children[id] > 0;
	return is_stalled;
}

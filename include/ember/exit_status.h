#pragma once

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_SOME_HOSTS_FAILED = 3,
	EXIT_GREW = 4, /* For diff --fail-above. */
};

#include "command.h"

/* In the order in which --help lists them. Each names a `const struct command NAME_command`. */
/* clang-format off */
#define COMMANDS(X) \
	X(explain) \
	X(status) \
	X(dump) \
	X(capture) \
	X(timeline) \
	X(stalls) \
	X(events) \
	X(render) \
	X(diff) \
	X(top) \
	X(threads) \
	X(probes) \
	X(doctor) \
	X(web) \
	X(relay)
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
#define LIST(name) &name##_command,

COMMANDS(DECLARE)

const struct command *const commands[] = {COMMANDS(LIST) NULL};

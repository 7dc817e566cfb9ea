/* Starts a workload as our own traced child, and copies its state as a sampler would. */
#pragma once

#include <sys/types.h>

#include "base/intern.h"
#include "binary/binary.h"
#include "unwind/unwind.h"

#define SNAPSHOT_STACK_BYTES (128 * KIB)
/* The end of a shell command that has built $T/stacks. */
#define DROP_SECTION_HEADERS                                                              \
	"&& head -c 8 /dev/zero | dd of=$T/stacks bs=1 seek=40 conv=notrunc status=none " \
	"&& head -c 4 /dev/zero | dd of=$T/stacks bs=1 seek=60 conv=notrunc status=none"

struct traced_mapping {
	uint64_t start, end, offset;
	char *path;
	struct binary *binary; /* NULL for generated code. */
};

struct tracee {
	pid_t pid;
	int memory;
	VECTOR(struct traced_mapping) mappings;
	struct intern rule_addresses;
	VECTOR(struct unwind_rule) rules;

	/* The latest snapshot. */
	struct user_state state;
	uint8_t stack[SNAPSHOT_STACK_BYTES];
	uint64_t callchain[127];
	struct walk walk;
};

/* Runs a shell command, which must succeed. In it, $T is a folder that lasts as long as the test.
 */
void shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *test_folder(void);
struct binary *open_test_binary(const char *name); /* In that folder. */

/* The command is expanded by the shell. It is left stopped at its first instruction. */
struct tracee *tracee_start(const char *command);
void tracee_destroy(struct tracee *tracee);
DEFINE_CLEANUP(struct tracee *, tracee_destroy)

/* Each stops it again, and is false if it ended instead. */
bool tracee_step(struct tracee *tracee);
bool tracee_run(struct tracee *tracee, unsigned microseconds);

/* Copies the registers, up to `size` bytes of stack, and the chain of frame pointers. */
void tracee_snapshot(struct tracee *tracee, size_t size, bool with_red_zone);
struct unwind_rule tracee_rule(struct tracee *tracee, struct proc_addr at);
/* Unwinds the latest snapshot into `walk`. */
void tracee_unwind(struct tracee *tracee);
/* That walk as "root;...;leaf", after "[the gap reason];" if it was cut. Lasts until the next call.
 */
const char *tracee_folded(struct tracee *tracee);
/* Runs and unwinds it until the folded stack ends in `ending`, and returns that stack. */
const char *tracee_run_until(struct tracee *tracee, const char *ending);

/* The addresses that eu-stack prints for the same stop, leaf first. Returns their number. */
size_t tracee_ask_eu_stack(struct tracee *tracee, uint64_t *addresses, size_t capacity);

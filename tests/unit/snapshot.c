#include "snapshot.h"

#include <check.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/text.h"
#include "unwind/machine.h"

/* Check's own assertions each cost a system call, which is too much for every instruction. */
#define REQUIRE(condition)                              \
	do {                                            \
		if (!(condition))                       \
			ck_abort_msg("%s", #condition); \
	} while (0)

static void remove_test_folder(void)
{
	if (system("rm -r \"$T\"") != 0)
		perror("rm");
}

const char *test_folder(void)
{
	static char path[] = "/tmp/ember-unit-XXXXXX";

	if (text_ends_with(path, "XXXXXX")) {
		REQUIRE(mkdtemp(path));
		setenv("T", path, true);
		unsetenv("DEBUGINFOD_URLS");
		atexit(remove_test_folder);
	}
	return path;
}

void shell(const char *format, ...)
{
	char command[4096];
	va_list arguments;

	test_folder();
	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	ck_assert_msg(system(command) == 0, "failed: %s", command);
}

struct binary *open_test_binary(const char *name)
{
	AUTO_FREE char *path = format_text("%s/%s", test_folder(), name);
	struct binary *binary;

	ck_assert_int_eq(binary_open(open(path, O_RDONLY), &binary), 0);
	return binary;
}

/* Passes on the signals that are the workload's own. */
static bool resume_until(struct tracee *tracee, int request, int stop_signal)
{
	int status;

	for (;;) {
		REQUIRE(waitpid(tracee->pid, &status, 0) == tracee->pid);
		if (!WIFSTOPPED(status)) {
			tracee->pid = 0;
			return false;
		}
		if (WSTOPSIG(status) == stop_signal)
			return true;
		REQUIRE(ptrace(request, tracee->pid, 0, WSTOPSIG(status)) == 0);
	}
}

struct tracee *tracee_start(const char *command)
{
	struct tracee *tracee = NEW(struct tracee);
	AUTO_FREE char *script = format_text("exec %s >/dev/null 2>&1", command);

	test_folder();
	tracee->pid = fork();
	if (tracee->pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_PTRACER, getppid()); /* So that our child eu-stack may attach. */
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execl("/bin/sh", "sh", "-c", script, NULL);
		_exit(EXIT_FAILURE);
	}
	/* The shell's exec, then the command's. */
	REQUIRE(resume_until(tracee, PTRACE_CONT, SIGTRAP));
	REQUIRE(ptrace(PTRACE_CONT, tracee->pid, 0, 0) == 0);
	REQUIRE(resume_until(tracee, PTRACE_CONT, SIGTRAP));
	AUTO_FREE char *path = format_text("/proc/%d/mem", tracee->pid);
	tracee->memory = open(path, O_RDONLY);
	return tracee;
}

void tracee_destroy(struct tracee *tracee)
{
	if (tracee->pid) {
		kill(tracee->pid, SIGKILL);
		waitpid(tracee->pid, NULL, 0);
	}
	for (size_t i = 0; i < tracee->mappings.count; i++) {
		binary_destroy(tracee->mappings.items[i].binary);
		free(tracee->mappings.items[i].path);
	}
	close(tracee->memory);
	intern_deinit(&tracee->rule_addresses);
	free(tracee->rules.items);
	free(tracee->mappings.items);
	free(tracee);
}

bool tracee_step(struct tracee *tracee)
{
	REQUIRE(ptrace(PTRACE_SINGLESTEP, tracee->pid, 0, 0) == 0);
	return resume_until(tracee, PTRACE_SINGLESTEP, SIGTRAP);
}

bool tracee_run(struct tracee *tracee, unsigned microseconds)
{
	REQUIRE(ptrace(PTRACE_CONT, tracee->pid, 0, 0) == 0);
	usleep(microseconds);
	tgkill(tracee->pid, tracee->pid, SIGSTOP);
	return resume_until(tracee, PTRACE_CONT, SIGSTOP);
}

static void read_registers(struct tracee *tracee)
{
	struct user_regs_struct r;
	struct user_state *state = &tracee->state;

#if defined(__x86_64__)
	REQUIRE(ptrace(PTRACE_GETREGS, tracee->pid, 0, &r) == 0);
	*state = (struct user_state){
		.registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
	                      r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip},
		.is_32_bit = r.cs == 0x23,
	};
#else
	struct iovec room = {&r, sizeof(r)};
	REQUIRE(ptrace(PTRACE_GETREGSET, tracee->pid, NT_PRSTATUS, &room) == 0);
	*state = (struct user_state){0};
	memcpy(state->registers, &r, sizeof(state->registers));
#endif
}

void tracee_snapshot(struct tracee *tracee, size_t size, bool with_red_zone)
{
	struct user_state *state = &tracee->state;

	read_registers(tracee);
	state->stack_start.v = state->registers[REGISTER_SP] - (with_red_zone ? 128 : 0);
	ssize_t copied = pread(tracee->memory, tracee->stack, size, (off_t)state->stack_start.v);
	state->stack = tracee->stack;
	state->stack_size = MAX(copied, 0);

	uint64_t record[2] = {state->registers[REGISTER_FP], state->registers[REGISTER_IP]};
	state->callchain = tracee->callchain;
	do
		tracee->callchain[state->callchain_length++] = machine_code_address(record[1]);
	while (state->callchain_length < ARRAY_LENGTH(tracee->callchain) &&
	       pread(tracee->memory, record, sizeof(record), (off_t)record[0]) == sizeof(record));
}

static int open_mapping(const struct tracee *tracee, const struct traced_mapping *mapping)
{
	if (!text_equal(mapping->path, "[vdso]"))
		return open(mapping->path, O_RDONLY);

	size_t size = mapping->end - mapping->start;
	AUTO_FREE void *bytes = allocate(size, 1);
	int fd = memfd_create("vdso", 0);
	REQUIRE(pread(tracee->memory, bytes, size, (off_t)mapping->start) == (ssize_t)size);
	REQUIRE(write(fd, bytes, size) == (ssize_t)size);
	return fd;
}

static const struct traced_mapping *mapping_at(struct tracee *tracee, uint64_t address)
{
	for (size_t i = 0; i < tracee->mappings.count; i++)
		if (address >= tracee->mappings.items[i].start &&
		    address < tracee->mappings.items[i].end)
			return &tracee->mappings.items[i];

	AUTO_FREE char *path = format_text("/proc/%d/maps", tracee->pid);
	AUTO(fclose) FILE *maps = fopen(path, "r");
	for (char line[4096], *rest; fgets(line, sizeof(line), maps);) {
		struct traced_mapping mapping = {.start = strtoull(line, &rest, 16)};

		mapping.end = strtoull(rest + 1, &rest, 16);
		if (address < mapping.start || address >= mapping.end || rest[3] != 'x')
			continue;
		mapping.offset = strtoull(rest + 5, &rest, 16);
		rest[strcspn(rest, "\n")] = '\0';
		mapping.path = copy_text(rest + strcspn(rest, "/["));
		if (mapping.path[0])
			REQUIRE(binary_open(open_mapping(tracee, &mapping), &mapping.binary) == 0);
		VECTOR_PUSH(tracee->mappings, mapping);
		return &tracee->mappings.items[tracee->mappings.count - 1];
	}
	return NULL;
}

static bool translate(const struct traced_mapping *mapping, struct proc_addr at,
                      struct elf_addr *ret)
{
	return mapping && mapping->binary &&
	       binary_address_of(mapping->binary,
	                         (struct file_offset){at.v - mapping->start + mapping->offset},
	                         ret);
}

struct unwind_rule tracee_rule(struct tracee *tracee, struct proc_addr at)
{
	uint32_t id = intern_add(&tracee->rule_addresses, &at, sizeof(at));

	if (id == tracee->rules.count) {
		const struct traced_mapping *mapping = mapping_at(tracee, at.v);
		struct unwind_rule rule = {.kind = mapping ? UNWIND_JIT : UNWIND_UNMAPPED};
		struct elf_addr address;

		if (translate(mapping, at, &address))
			rule = binary_rule(mapping->binary, address);
		VECTOR_PUSH(tracee->rules, rule);
	}
	return tracee->rules.items[id];
}

static const struct unwind_rule *find_rule(void *context, const struct walk_frame *frame)
{
	static struct unwind_rule rule;

	rule = tracee_rule(context, frame->at);
	return &rule;
}

void tracee_unwind(struct tracee *tracee)
{
	REQUIRE(unwind(&tracee->state, find_rule, tracee, &tracee->walk));
}

const char *tracee_folded(struct tracee *tracee)
{
	static char text[64 * KIB];
	AUTO(fclose) FILE *out = fmemopen(text, sizeof(text), "w");

	if (tracee->walk.cut)
		fprintf(out, "[%s];", gap_name(tracee->walk.cut));
	for (size_t i = tracee->walk.depth; i-- > 0;) {
		struct proc_addr at = tracee->walk.frames[i].at;
		const struct traced_mapping *mapping = mapping_at(tracee, at.v);
		struct binary_name name = {"[unknown]"};
		struct elf_addr address;

		if (translate(mapping, at, &address))
			binary_name(mapping->binary, &(struct debug_search){mapping->path, -1},
			            address, &name);
		fprintf(out, i ? "%s;" : "%s", name.text);
	}
	return text;
}

const char *tracee_run_until(struct tracee *tracee, const char *ending)
{
	const char *folded = "";

	while (!text_ends_with(folded, ending)) {
		ck_assert_msg(tracee_run(tracee, 300), "ended before %s, after %.999s", ending,
		              folded);
		tracee_snapshot(tracee, SNAPSHOT_STACK_BYTES, true);
		tracee_unwind(tracee);
		folded = tracee_folded(tracee);
	}
	return folded;
}

size_t tracee_ask_eu_stack(struct tracee *tracee, uint64_t *addresses, size_t capacity)
{
	AUTO_FREE char *command = format_text(
		"eu-stack -q -1 -n 0 --debuginfo-path=/nowhere -p %d 2>/dev/null", tracee->pid);
	size_t count = 0;
	int status;

	/* It has to stay stopped while the two tracers change places. */
	REQUIRE(ptrace(PTRACE_DETACH, tracee->pid, 0, SIGSTOP) == 0);
	REQUIRE(waitpid(tracee->pid, &status, WUNTRACED) == tracee->pid);
	FILE *output = popen(command, "r");
	for (char line[256]; fgets(line, sizeof(line), output);)
		if (line[0] == '#' && count < capacity)
			addresses[count++] = strtoull(strstr(line, "0x"), NULL, 16);
	pclose(output);
	REQUIRE(ptrace(PTRACE_SEIZE, tracee->pid, 0, 0) == 0);
	REQUIRE(waitpid(tracee->pid, &status, 0) == tracee->pid);
	/* Ends the group stop, and leaves the main thread stopped for us alone. */
	tgkill(tracee->pid, tracee->pid, SIGCONT);
	do
		REQUIRE(ptrace(PTRACE_CONT, tracee->pid, 0, 0) == 0 &&
		        waitpid(tracee->pid, &status, 0) == tracee->pid && WIFSTOPPED(status));
	while (WSTOPSIG(status) != SIGCONT);
	return count;
}

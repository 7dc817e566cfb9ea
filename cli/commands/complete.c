/* What a shell may offer on emberctl's command line. No daemon is asked. */
#include <glob.h>

#include "base/file.h"
#include "base/text.h"
#include "command.h"

#define CGROUPS "/sys/fs/cgroup"
#define MAX_COMM 64

typedef void offer_path(struct completion *completion, const char *path);

static void offer_matches(struct completion *completion, const char *pattern, offer_path *offer)
{
	glob_t found = {0};

	glob(pattern, GLOB_ONLYDIR | GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		offer(completion, found.gl_pathv[i]);
	globfree(&found);
}

static const char *read_comm(struct buffer *text, const char *process)
{
	char *comm = read_text_file(text, "%s/comm", process);

	if (comm && *comm)
		comm[strlen(comm) - 1] = '\0';
	return comm;
}

static void offer_pid(struct completion *completion, const char *process)
{
	AUTO_BUFFER struct buffer text = {0};

	completion_offer(completion, text_basename(process), read_comm(&text, process));
}

/* As a regular expression that matches the name. */
static void offer_comm(struct completion *completion, const char *process)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *comm = read_comm(&text, process) ?: "";
	char clean[MAX_COMM], pattern[2 * MAX_COMM];
	char *end = pattern;

	text_clean(clean, sizeof(clean), comm, strlen(comm));
	/* Skip names with control characters, and the empty name, which would match everything. */
	if (!*comm || !text_equal(clean, comm))
		return;
	for (; *comm; comm++) {
		if (strchr("\\^$.[|()*+?{", *comm))
			*end++ = '\\';
		*end++ = *comm;
	}
	*end = '\0';
	completion_offer(completion, pattern, NULL);
}

static void offer_unit(struct completion *completion, const char *cgroup)
{
	completion_offer(completion, text_basename(cgroup), NULL);
}

static void offer_cgroup(struct completion *completion, const char *cgroup)
{
	completion_offer(completion, cgroup + strlen(CGROUPS), NULL);
}

static const struct {
	const char *option, *separators, *paths;
	offer_path *offer;
} running_here[] = {
	{"pid", ",", "/proc/[1-9]*", offer_pid},
	{"comm", "", "/proc/[1-9]*", offer_comm},
	{"unit", "", CGROUPS "/{*.slice,*.slice/*.slice}/*.{service,scope}", offer_unit},
	{"cgroup", "", CGROUPS "/{*,*/*,*/*/*}", offer_cgroup},
};

static bool names_other_hosts(const struct completion *completion)
{
	for (size_t i = 0; i < completion->count; i++)
		if (text_starts_with(completion->words[i], "--host"))
			return true;
	return false;
}

static void offer_values(struct completion *completion)
{
	for (size_t i = 0; i < ARRAY_LENGTH(running_here); i++) {
		if (!text_equal(running_here[i].option, completion->option->name))
			continue;
		completion_keep_through(completion, running_here[i].separators);
		if (!names_other_hosts(completion))
			offer_matches(completion, running_here[i].paths, running_here[i].offer);
		return;
	}
	completion_offer_values(completion, completion->option);
}

void complete_before_command(struct completion *completion, const struct option_use *uses)
{
	if (completion->option)
		offer_values(completion);
	else if (completion->typed[0] == '-')
		completion_offer_options(completion, uses);
	else
		for (const struct command *const *command = commands; *command; command++)
			completion_offer(completion, (*command)->name, (*command)->summary);
}

void complete_in_command(struct completion *completion, const struct command *command,
                         const struct option_use *uses)
{
	/* If a command's operands are required or unlimited in number, they are profile files. */
	bool takes_files = command->min_operands > 0 || command->max_operands == SIZE_MAX;

	while (completion_next_operand(completion, uses))
		continue;
	if (completion->after_dashes && command->runs_command)
		completion_offer_command(completion);
	else if (completion->option)
		offer_values(completion);
	else if (takes_files && (completion->after_dashes || completion->typed[0] != '-'))
		completion_offer_files(completion);
	else if (!completion->after_dashes)
		completion_offer_options(completion, uses);
}

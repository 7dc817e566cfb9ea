#include "command.h"
#include "output/json_fields.h"

struct probes_options {
	int64_t pid;
	bool json;
};

static const struct option_group probes_group = {
	"Options",
	(const struct option_spec[]){
		{"pid", .letter = 'p', .argument = "PID",
                 .help = "the functions and USDT probes of this process", .min = 1,
                 .max = INT32_MAX, FIELD(option_integer, probes_options, pid)},
		{"json", .help = "print JSON", FIELD(option_flag, probes_options, json)},
		{0},
	},
};

static void print_probes(json_t *answer, void *call)
{
	json_t *probes = json_object_get(answer, "probes");
	json_t *each;
	size_t i;

	json_array_foreach(probes, i, each)
		puts(clean_text_of(each).text);
	json_array_foreach(json_object_get(answer, "notes"), i, each)
		say(call, "note: %s", clean_text_of(each).text);
	if (!json_array_size(probes))
		say(call,
		    "nothing matched: put a * at each end, or give --pid for a program's own");
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	const struct probes_options *options = untyped;
	AUTO_REQUEST struct request request = {"/v1/probes", .wait = 30 * SECOND};

	if (call->arguments.operands.count)
		request_add(&request, "pattern", "%s", call->arguments.operands.items[0]);
	if (options->pid)
		request_add(&request, "pid", "%d", (int)options->pid);
	TRY(client_fetch_json(&call->client, &request, error));
	client_print(&call->client, options->json, print_probes, call);
	return 0;
}

const struct command probes_command = {
	.name = "probes",
	.summary = "list what capture --event can name",
	.usage = "[PATTERN] [OPTION]...",
	.description =
		"Lists the kernel's tracepoints, counters and functions, or with --pid the\n"
		"functions and USDT probes of a process. PATTERN is an event or a name, and\n"
		"may hold the wildcards of a shell. It places no probe.\n",
	.examples = "  sudo emberctl probes 'tracepoint:signal:*'\n"
		    "  sudo emberctl probes 'usdt:*' -p 1234\n"
		    "  sudo emberctl probes '*fsync*' -p 1234\n"
		    "  sudo emberctl probes 'uprobe:/usr/bin/bash:read*'\n",
	.options_size = sizeof(struct probes_options),
	.options = (const struct option_use[]){{&probes_group}, {0}},
	.max_operands = 1,
	.run = run,
};

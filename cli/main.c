#include <stdarg.h>

#include "base/log.h"
#include "base/text.h"
#include "client/url.h"
#include "command.h"
#include "ember/exit_status.h"
#include "ember/version.h"
#include "profile/select.h"
#include "profile/waits.h"

#define MAX_OPTION_GROUPS 16
#define MAX_USES (MAX_OPTION_GROUPS + ARRAY_LENGTH(global_uses))

struct general_options {
	bool quiet, help, version;
};

static const struct option_group general_group = {
	"General",
	(const struct option_spec[]){
		{"quiet", .letter = 'q', .help = "print only data and errors",
                 FIELD(option_flag, general_options, quiet)},
		{"help", .letter = 'h', .help = "show this help",
                 FIELD(option_flag, general_options, help)},
		{"version", .letter = 'V', .help = "show the version",
                 FIELD(option_flag, general_options, version)},
		{0},
	},
};

const struct option_group json_options = {
	"Options",
	(const struct option_spec[]){{"json", .help = "print JSON", .type = &option_flag}, {0}},
};

/* The command's own options follow the global ones, so that one list of groups covers both. */
struct all_options {
	struct client_options client;
	struct general_options general;
	max_align_t of_command[];
};

static const struct option_use global_uses[] = {
	{&client_options_group, offsetof(struct all_options, client)},
	{&general_group, offsetof(struct all_options, general)},
	{0},
};

void say(const struct invocation *call, const char *format, ...)
{
	char raw[1024];
	char clean[sizeof(raw)];
	va_list arguments;

	if (call->quiet)
		return;
	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_clean(clean, sizeof(clean), raw, strlen(raw));
	fprintf(stderr, "%s\n", clean);
}

void request_forward(struct request *request, const struct invocation *call,
                     const struct option_group *more)
{
	for (size_t i = 0; i < call->arguments.given.count; i++) {
		const struct given_option *given = &call->arguments.given.items[i];
		if (given->group == &profile_type_options || given->group == &selector_options ||
		    given->group == &wait_selector_options || given->group == more)
			request_add(request, given->spec->name, "%s", given->text);
	}
}

static void print_overview(FILE *out)
{
	fputs("Usage: emberctl [OPTION]... COMMAND [ARGUMENT]...\n\n"
	      "Asks emberd where the time went, and works with saved profiles.\n\n"
	      "Commands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
	options_print_help(global_uses, out);
	fputs("\nThese options may also follow the command. EMBER_SOCKET, EMBER_HOST and\n"
	      "EMBER_TOKEN in the environment stand in for --socket, --host and a token file.\n\n"
	      "Examples:\n"
	      "  emberctl explain 03:12+2m                why it was slow then\n"
	      "  emberctl dump --last 10m -o flame.svg    a flame graph of the last ten minutes\n"
	      "  emberctl capture 30 -p 1234 --format top the next 30 s of one process\n"
	      "  emberctl capture -o build.svg -- make    one command, from start to end\n"
	      "  emberctl --host ssh://web1 status        another host\n"
	      "  emberctl dump --help                     more about one command\n",
	      out);
}

static void print_help(const struct command *command)
{
	printf("Usage: emberctl %s %s\n\n%s", command->name, command->usage, command->description);
	options_print_help(command->options, stdout);
	options_print_help(global_uses, stdout);
	printf("\nExamples:\n%s", command->examples);
}

static const struct command *find_command(const char *name)
{
	for (const struct command *const *command = commands; *command; command++)
		if (text_equal((*command)->name, name))
			return *command;
	return NULL;
}

static int check_operands(const struct command *command, struct arguments *arguments,
                          struct error *error)
{
	if (!command->runs_command)
		for (char **word = TAKE(arguments->after_dashes); word && *word; word++)
			VECTOR_PUSH(arguments->operands, *word);
	if (arguments->operands.count > command->max_operands) {
		AUTO_FREE char *extra =
			url_without_credentials(arguments->operands.items[command->max_operands]);
		return fail(error, -EINVAL, "'%s' is not expected here: write emberctl %s %s",
		            extra, command->name, command->usage);
	}
	if (arguments->operands.count < command->min_operands)
		return fail(error, -EINVAL, "an argument is missing: write emberctl %s %s",
		            command->name, command->usage);
	return 0;
}

static int print_version(void)
{
	puts("emberctl " EMBER_VERSION);
	return EXIT_DONE;
}

static void gather_uses(const struct command *command, struct option_use uses[MAX_USES])
{
	size_t count = 0;

	for (const struct option_use *use = command->options; use->group; use++) {
		assert(count < MAX_OPTION_GROUPS);
		uses[count++] = (struct option_use){
			use->group, offsetof(struct all_options, of_command) + use->offset};
	}
	memcpy(&uses[count], global_uses, sizeof(global_uses));
}

static int complete(struct completion *completion)
{
	const char *name = completion_next_operand(completion, global_uses);
	const struct command *command = name ? find_command(name) : NULL;
	struct option_use uses[MAX_USES];

	if (command) {
		gather_uses(command, uses);
		complete_in_command(completion, command, uses);
	} else if (!name || (text_equal(name, "help") &&
	                     !completion_next_operand(completion, global_uses))) {
		complete_before_command(completion, global_uses);
	}
	return EXIT_DONE;
}

static int parse_and_run(const struct command *command, struct invocation *call,
                         struct all_options *options, struct error *error)
{
	struct option_use uses[MAX_USES];

	gather_uses(command, uses);
	TRY(arguments_parse(&call->arguments, uses, options, false, error));
	if (options->general.version)
		return print_version();
	if (options->general.help) {
		print_help(command);
		return EXIT_DONE;
	}
	TRY(check_operands(command, &call->arguments, error));
	call->quiet = options->general.quiet;
	call->client.options = &options->client;
	int status = command->run(call, options->of_command, error);
	return status == EXIT_DONE && call->client.some_failed ? EXIT_SOME_HOSTS_FAILED : status;
}

static int dispatch(struct invocation *call, struct all_options *options, struct error *error)
{
	struct arguments *arguments = &call->arguments;
	struct completion completion;

	if (completion_init(&completion, arguments->words))
		return complete(&completion);
	TRY(arguments_parse(arguments, global_uses, options, true, error));
	if (*arguments->words && text_equal(*arguments->words, "help")) {
		options->general.help = true;
		arguments->words++;
	}
	if (!*arguments->words) {
		if (options->general.version)
			return print_version();
		print_overview(options->general.help ? stdout : stderr);
		return options->general.help ? EXIT_DONE : EXIT_USAGE;
	}
	const struct command *command = find_command(*arguments->words);
	if (!command)
		return fail(error, -EINVAL, "unknown command '%s': see emberctl --help",
		            *arguments->words);
	AUTO_FREE char *program = format_text("emberctl %s", command->name);
	arguments->words++;
	arguments->program = program;
	option_uses_init(command->options, options->of_command);
	int status = parse_and_run(command, call, options, error);
	option_uses_deinit(command->options, options->of_command);
	return status;
}

static struct all_options *allocate_options(void)
{
	size_t largest = 0;

	for (const struct command *const *command = commands; *command; command++)
		largest = MAX(largest, (*command)->options_size);
	return allocate(1, sizeof(struct all_options) + largest);
}

int main(int argc, char **argv)
{
	struct invocation call = {.arguments = {.words = argv + 1, .program = "emberctl"}};
	AUTO_FREE struct all_options *options = allocate_options();
	struct error error;

	log_set_name("emberctl");
	option_uses_init(global_uses, options);
	int status = dispatch(&call, options, &error);
	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		status = fail(&error, -EIO, "cannot write the output (%s): check where it leads",
		              strerror(errno));
	client_deinit(&call.client);
	arguments_deinit(&call.arguments);
	option_uses_deinit(global_uses, options);
	if (status >= 0)
		return status;
	log_error("%s", error.message);
	return status == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

#include <fcntl.h>
#include <sched.h>

#include "base/log.h"
#include "base/text.h"
#include "ember/defaults.h"
#include "ember/exit_status.h"
#include "ember/version.h"
#include "options/completion.h"
#include "supervisor/confine.h"
#include "supervisor/handover.h"
#include "supervisor/supervisor.h"

struct options {
	struct config_source source;
	bool check_config, print_config, standalone, help, version;
};

/* Parses --set, or a shorthand such as --socket, whose config key is in `choices[0]`. */
static int set_key(const struct option_spec *spec, const char *text, void *field,
                   struct error *error)
{
	VECTOR_PUSH(*(struct text_list *)field,
	            spec->choices ? format_text("%s=%s", spec->choices[0], text) : copy_text(text));
	return 0;
}

static void complete_key(const struct option_spec *spec, struct completion *completion)
{
	if (spec->choices)
		config_complete_value(spec->choices[0], completion);
	else
		config_complete_assignment(completion);
}

static const struct option_type option_key = {set_key, NULL, complete_key};

#define KEY(name)                                                                 \
	FIELD(option_key, options, source.overrides), .choices = (const char *[]) \
	{                                                                         \
		name                                                              \
	}

static const struct option_group group = {
	"Options",
	(const struct option_spec[]){
		{"config", .letter = 'c', .argument = "FILE",
                 .help = "the config (default: " EMBER_DEFAULT_CONFIG ", if it exists)",
                 FIELD(option_text, options, source.path)},
		{"socket", .argument = "PATH",
                 .help = "the local socket (default: " EMBER_DEFAULT_SOCKET ")",
                 KEY("daemon.socket")},
		{"data-dir", .argument = "DIR",
                 .help = "where the history is kept (default: " EMBER_DEFAULT_DATA_DIR ")",
                 KEY("daemon.data_dir")},
		{"frequency", .letter = 'F', .argument = "HZ",
                 .help = "always-on samples a second on each CPU (default: 49)",
                 KEY("sampling.frequency")},
		{"sampler", .argument = "NAME", .help = "auto, bpf or perf (default: auto)",
                 KEY("sampling.sampler")},
		{"max-memory", .argument = "SIZE",
                 .help = "the ceiling on the daemon's memory, or 0 (default: auto)",
                 KEY("daemon.max_memory")},
		{"listen", .argument = "HOST:PORT",
                 .help = "also serve on TCP, which needs a token", KEY("remote.listen")},
		{"token-file", .argument = "FILE", .help = "the tokens for TCP, one on each line",
                 KEY("remote.token_file")},
		{"set", .argument = "SECTION.KEY=VALUE",
                 .help = "any key of the config; may be repeated",
                 FIELD(option_key, options, source.overrides)},
		{"check-config", .help = "check the settings and the files they name, and exit",
                 FIELD(option_flag, options, check_config)},
		{"print-config", .help = "print every setting with its value, and exit",
                 FIELD(option_flag, options, print_config)},
		{"standalone",
                 .help = "serve captures only; emberctl capture --standalone uses this",
                 FIELD(option_flag, options, standalone)},
		{"help", .letter = 'h', .help = "show this help",
                 FIELD(option_flag, options, help)},
		{"version", .letter = 'V', .help = "show the version",
                 FIELD(option_flag, options, version)},
		{0},
	},
};

static const struct option_use uses[] = {{&group}, {0}};

static void print_help(void)
{
	puts("Usage: emberd [OPTION]...\n\n"
	     "Samples every CPU all the time, keeps the history, and answers emberctl. It runs\n"
	     "in the foreground and logs to stderr. SIGHUP reloads; SIGTERM saves and exits.");
	options_print_help(uses, stdout);
	puts("\nExamples:\n"
	     "  sudo emberd\n"
	     "  sudo emberd --frequency 99 --set history.max_age=2d\n"
	     "  sudo emberd --listen 127.0.0.1:7499 --token-file /etc/ember/token\n"
	     "  sudo emberd --socket /tmp/try/emberd.sock --data-dir /tmp/try\n"
	     "  emberd --config new.conf --check-config");
}

static int inspect_config(const struct options *options, struct error *error)
{
	AUTO(config_destroy) struct config *config = NULL;

	TRY(config_load(&options->source, NULL, &config, error));
	if (options->check_config) {
		TRY(account_find(config->daemon.user, &(struct account){0}, error));
		TRY(group_find(config->daemon.socket_group, &(gid_t){0}, error));
		TRY(handover_rehearse(config, error));
	}
	if (options->print_config)
		config_print(config, stdout);
	else
		puts("The settings are valid.");
	return EXIT_DONE;
}

static int complete(struct completion *completion)
{
	if (completion_next_operand(completion, uses) || completion->after_dashes)
		return EXIT_DONE;
	if (completion->option)
		completion_offer_values(completion, completion->option);
	else
		completion_offer_options(completion, uses);
	return EXIT_DONE;
}

/* Joins the host's cgroup namespace. In a pod's, all cgroup paths would be relative to that pod. */
static void see_cgroups_as_host_does(void)
{
	const char *root = getenv("EMBER_HOST_ROOT") ?: "";

	if (!text_starts_with(root, "/proc/"))
		return;

	long pid = strtol(root + strlen("/proc/"), NULL, 10);
	AUTO_FREE char *path = format_text("/proc/%ld/ns/cgroup", pid);
	AUTO_CLOSE int host = open(path, O_RDONLY | O_CLOEXEC);
	if (host >= 0)
		setns(host, CLONE_NEWCGROUP);
}

static int run(struct arguments *arguments, struct options *options, struct error *error)
{
	struct completion completion;

	if (completion_init(&completion, arguments->words))
		return complete(&completion);
	TRY(arguments_parse(arguments, uses, options, true, error));
	if (*arguments->words)
		return fail(error, -EINVAL,
		            "'%s' is not expected here: see emberd --help, or ask with emberctl",
		            *arguments->words);
	if (options->help)
		print_help();
	else if (options->version)
		puts("emberd " EMBER_VERSION);
	else if (options->check_config || options->print_config)
		return inspect_config(options, error);
	else
		return supervise(&options->source, options->standalone, error);
	return EXIT_DONE;
}

/* Otherwise a socket could take the place of stderr, and receive the log. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

int main(int argc, char **argv)
{
	struct arguments arguments = {.words = argv + 1, .program = "emberd"};
	struct options options = {0};
	struct error error;

	fill_standard_descriptors();
	see_cgroups_as_host_does();
	log_set_name("emberd");
	int status = run(&arguments, &options, &error);
	arguments_deinit(&arguments);
	options_deinit(&group, &options);
	if (status >= 0)
		return status;
	log_error("%s", error.message);
	return status == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

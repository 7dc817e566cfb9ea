#include "base/text.h"
#include "commands/coverage.h"
#include "host/checks.h"
#include "model/verdict.h"
#include "output/json_fields.h"
#include "profile/select.h"

#define TEXT_WIDTH 100

struct doctor_options {
	struct history_request asked;
	bool json;
	int64_t limit;
};

static const struct option_group doctor_group = {
	"Options",
	(const struct option_spec[]){
		{"json", .help = "print JSON", FIELD(option_flag, doctor_options, json)},
		{"limit", .argument = "N", .help = "print at most this many findings",
                 .initial = "10", .min = 1, FIELD(option_integer, doctor_options, limit)},
		{0},
	},
};

static void print_wrapped(int indent, const char *label, const char *text)
{
	int margin = printf("%*s%s", indent, "", label);
	int column = margin;

	while (*text) {
		/* A command stays on one line, so that it can be copied. */
		int length = *text == '`' ? 1 + strcspn(text + 1, "`") : 0;
		length += strcspn(text + length, " ");
		if (column > margin && column + length >= TEXT_WIDTH)
			column = printf("\n%*s", margin, "") - 1;
		column += printf("%s%.*s", column > margin ? " " : "", length, text);
		text += length + strspn(text + length, " ");
	}
	putchar('\n');
}

static void print_checks(json_t *checks)
{
	json_t *check;
	size_t index;

	puts("Host");
	json_array_foreach(checks, index, check) {
		printf("  %-8s %s: %s\n", text_of(check, "status").text,
		       text_of(check, "name").text, text_of(check, "detail").text);
		if (*text_of(check, "fix").text)
			print_wrapped(11, "Fix: ", text_of(check, "fix").text);
	}
}

static void print_finding(json_t *finding)
{
	const char *culprit = *text_of(finding, "binary").text ? "binary" : "comm";

	printf("\n  %5.1f%%  %s", 100 * number_of(finding, "share"),
	       text_of(finding, "problem").text);
	if (text_equal(text_of(finding, "problem").text, "missing"))
		printf(" %s frames", text_of(finding, "runtime").text);
	/* Lost samples cannot be attributed to a process. */
	if (*text_of(finding, culprit).text)
		printf(": %s", text_of(finding, culprit).text);
	printf(" (%s samples", count_of(finding, "samples").text);
	if (number_of(finding, "pid") > 0)
		printf(", for one in %s, pid %.0f", text_of(finding, "comm").text,
		       number_of(finding, "pid"));
	puts(")");
	print_wrapped(10, "Why: ", text_of(finding, "why").text);
	print_wrapped(10, "Fix: ", text_of(finding, "fix").text);
}

static void print_report(json_t *report, void *context)
{
	const struct doctor_options *options = context;
	json_t *findings = json_object_get(report, "findings");
	size_t count = json_array_size(findings);
	size_t shown = MIN(count, (size_t)options->limit);

	print_checks(json_object_get(report, "checks"));
	if (!json_object_get(report, "summary"))
		return;
	printf("\nSamples\n  %s\n", text_of(report, "summary").text);
	for (size_t i = 0; i < shown; i++)
		print_finding(json_array_get(findings, i));
	if (count > shown)
		printf("\n  %zu more affect fewer samples: see them with --limit %zu\n",
		       count - shown, count);
	if (count == 0)
		puts("  no problems found");
}

/* Checks this machine, so use it only for a daemon on the local socket. */
static void add_own_checks(struct host *host, const struct error *failure)
{
	json_t *checks = json_array();

	check_kernel(checks);
	if (host->json) {
		json_array_extend(checks, json_object_get(host->json, "checks"));
	} else {
		check_own_rights(checks);
		add_verdict(checks, "daemon", VERDICT_WARNING,
		            "Once it answers, doctor also looks at its samples.", "%s",
		            failure->message);
		host->json = json_pack("{s[]}", "findings");
	}
	json_object_set_new(host->json, "checks", checks);
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct doctor_options *options = untyped;
	struct client *client = &call->client;
	AUTO_REQUEST struct request request = {"/v1/doctor"};

	TRY(request_add_history(&request, call, &options->asked, NULL, error));
	TRY(client_open(client, error));
	int status = client_fetch_json(client, &request, error);
	struct host *first = client->hosts.items;
	bool is_local = !client->several && first->transport == TRANSPORT_SOCKET;
	if (status < 0 && (!is_local || first->http_status))
		return status;
	if (is_local)
		add_own_checks(first, error);
	client_print(client, options->json, print_report, options);
	return 0;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "why stacks or names are missing, and the fix for each",
	.usage = "[RANGE] [OPTION]...",
	.description =
		"Checks the kernel, its settings and the daemon; this part needs no daemon. Then\n"
		"lists each binary with cut stacks or unnamed frames, and each runtime whose own\n"
		"frames are missing, by the samples affected. RANGE is the last five minutes by\n"
		"default.\n",
	.examples = "  emberctl doctor\n"
		    "  emberctl doctor --unit postgresql --last 1h\n"
		    "  emberctl doctor 14:05+2m\n"
		    "  emberctl doctor --json | jq '.findings[0]'\n",
	.options_size = sizeof(struct doctor_options),
	.options =
		(const struct option_use[]){
			{&doctor_group},
			HISTORY_OPTIONS,
			{0},
		},
	.max_operands = 1,
	.run = run,
};

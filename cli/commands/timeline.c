#include "report/timeline.h"

#include <langinfo.h>
#include <locale.h>

#include "commands/coverage.h"
#include "output/json_fields.h"

#define BAR_WIDTH 24
#define DATE_LENGTH ((int)sizeof("2026-12-25 ") - 1)

struct timeline_command_options {
	struct history_request asked;
	struct timeline_options timeline;
	bool json;
};

struct chart {
	const struct invocation *call;
	int64_t limit;
	bool has_blocks; /* The terminal can show Unicode block characters. */
	bool shows_dates, is_memory;
	int64_t step;
	double full_scale;
};

/* Avoids setlocale(), since number formatting must not depend on the locale. */
static bool locale_is_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
	bool is_utf8 = locale && text_equal(nl_langinfo_l(CODESET, locale), "UTF-8");

	if (locale)
		freelocale(locale);
	return is_utf8;
}

/* An answer has either seconds or bytes, and the missing field reads as 0. */
static double amount_of(json_t *owner)
{
	return number_of(owner, "seconds") + number_of(owner, "bytes");
}

/* The mean of CPUs, threads or bytes, over the part of the bucket that was sampled. */
static double load_of(json_t *bucket)
{
	double sampled = number_of(bucket, "sampled_seconds");

	if (json_object_get(bucket, "bytes"))
		return amount_of(bucket);
	return sampled > 0 ? number_of(bucket, "seconds") / sampled : 0;
}

static bool is_gap(json_t *bucket)
{
	return bucket && number_of(bucket, "sampled_seconds") <= 0 && amount_of(bucket) <= 0;
}

/* A partial last bucket has too few samples to set the scale or count as the busiest. */
static bool is_telling(const struct chart *chart, json_t *bucket)
{
	return nanoseconds_of(bucket, "sampled_seconds") >= chart->step / 4;
}

static void print_time(const struct chart *chart, int64_t time)
{
	const char *fraction = chart->step % SECOND && time % SECOND == 0 ? ".000" : "";

	printf("%s%s", format_local_time(time).text + (chart->shows_dates ? 0 : DATE_LENGTH),
	       fraction);
}

static void print_bar(const struct chart *chart, double load)
{
	static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	long left = lround(fmin(load / chart->full_scale, 1) * BAR_WIDTH * 8);

	for (int cell = 0; cell < BAR_WIDTH; cell++, left -= 8)
		fputs(chart->has_blocks ? eighths[MIN(MAX(left, 0), 8)]
		      : left >= 4       ? "#"
		                        : " ",
		      stdout);
}

static void print_top(const struct chart *chart, json_t *owner)
{
	json_t *top = json_object_get(owner, "top");

	for (size_t i = 0; i < json_array_size(top) && (int64_t)i < chart->limit; i++) {
		json_t *group = json_array_get(top, i);
		printf("%s%s ", i ? ", " : "  ", text_of(group, "name").text);
		if (chart->is_memory)
			fputs(format_size(amount_of(group)).text, stdout);
		else
			printf("%.0f%%", 100 * amount_of(group) / amount_of(owner));
	}
	if (number_of(owner, "lost_host_wide_seconds") > 0)
		printf("  (%.2fs lost host-wide)", number_of(owner, "lost_host_wide_seconds"));
	putchar('\n');
}

static void print_buckets(const struct chart *chart, json_t *buckets)
{
	for (size_t i = 0; i < json_array_size(buckets); i++) {
		json_t *bucket = json_array_get(buckets, i);
		print_time(chart, nanoseconds_of(bucket, "time"));
		if (is_gap(bucket)) {
			size_t first = i;
			while (is_gap(json_array_get(buckets, i + 1)))
				i++;
			printf("       -  no history for %s\n",
			       format_duration((int64_t)(i - first + 1) * chart->step).text);
			continue;
		}
		if (chart->is_memory)
			printf(" %9s  ", format_size(load_of(bucket)).text);
		else
			printf(" %7.2f  ", load_of(bucket));
		if (amount_of(bucket) > 0)
			print_bar(chart, load_of(bucket));
		print_top(chart, bucket);
	}
}

/* Appends the user's options that select the daemon and the samples. */
static void repeat_selection(const struct invocation *call, struct buffer *line)
{
	for (size_t i = 0; i < call->arguments.given.count; i++) {
		const struct given_option *given = &call->arguments.given.items[i];
		if (given->group != &client_options_group && given->group != &selector_options &&
		    given->group != &profile_type_options &&
		    given->group != &wait_selector_options &&
		    !text_equal(given->spec->name, "focus"))
			continue;
		repeat_option(line, given);
	}
}

static void say_what_stands_out(const struct chart *chart, json_t *timeline, json_t *busiest)
{
	json_t *notes = json_object_get(timeline, "notes");

	fflush(stdout);
	for (size_t i = 0; i < json_array_size(notes); i++)
		say(chart->call, "note: %s", clean_text_of(json_array_get(notes, i)).text);
	if (!busiest || chart->is_memory)
		return;

	struct short_text start = format_local_time(nanoseconds_of(busiest, "time"));
	AUTO_BUFFER struct buffer selection = {0};
	start.text[DATE_LENGTH - 1] = 'T';
	repeat_selection(chart->call, &selection);
	say(chart->call, "the busiest step's stacks: emberctl dump %s+%s%s --format top",
	    start.text, format_duration(chart->step).text, buffer_text(&selection));
}

static void print_chart(json_t *timeline, void *context)
{
	struct chart chart = *(struct chart *)context;
	json_t *buckets = json_object_get(timeline, "buckets");
	json_t *busiest = NULL;

	chart.step = nanoseconds_of(timeline, "step_seconds");
	chart.is_memory = json_object_get(timeline, "bytes");
	chart.shows_dates = memcmp(format_local_time(nanoseconds_of(timeline, "from")).text,
	                           format_local_time(wall_now()).text, DATE_LENGTH) != 0;
	for (size_t i = 0; i < json_array_size(buckets); i++) {
		json_t *bucket = json_array_get(buckets, i);
		if (is_telling(&chart, bucket) && load_of(bucket) > load_of(busiest))
			busiest = bucket;
	}
	chart.full_scale = busiest ? load_of(busiest) : 1;

	int time_width = (chart.shows_dates ? DATE_LENGTH : 0) + (chart.step % SECOND ? 12 : 8);
	printf("%-*s %7s  %-*s  %s\n", time_width, "TIME",
	       chart.is_memory                                     ? " RESIDENT"
	       : text_equal(text_of(timeline, "type").text, "cpu") ? "CPUS"
	                                                           : "THREADS",
	       BAR_WIDTH, "",
	       !chart.limit      ? ""
	       : chart.is_memory ? "LARGEST"
	                         : "BUSIEST");
	print_buckets(&chart, buckets);
	if (chart.is_memory)
		printf("%-*s %9s  %*s", time_width, "mean", format_size(amount_of(timeline)).text,
		       BAR_WIDTH, "");
	else
		printf("%-*s %6.2fs  %*s", time_width, "in all", amount_of(timeline), BAR_WIDTH,
		       "");
	print_top(&chart, timeline);
	say_what_stands_out(&chart, timeline, busiest);
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct timeline_command_options *options = untyped;
	AUTO_REQUEST struct request request = {"/v1/timeline"};

	TRY(request_add_history(&request, call, &options->asked, &timeline_options_group, error));
	TRY(wait_selector_check(&options->asked.waits, options->asked.type, error));
	TRY(client_fetch_json(&call->client, &request, error));
	say(call, "%s", format_span(options->asked.span).text);
	client_print(&call->client, options->json, print_chart,
	             &(struct chart){call, options->timeline.limit, locale_is_utf8()});
	return 0;
}

const struct command timeline_command = {
	.name = "timeline",
	.summary = "CPU use, waiting or memory over time: find the spike",
	.usage = "[RANGE] [OPTION]...",
	.description =
		"Shows, step by step, how many CPUs were busy and with what. The range is by\n"
		"default the last five minutes. Steps go down to 20 ms for recent history.\n"
		"--type offcpu counts threads that waited, and --type rss resident memory.\n",
	.examples = "  emberctl timeline --last 12h\n"
		    "  emberctl timeline 03:12+1m --by pid\n"
		    "  emberctl timeline 03:12:40+1s --step 20ms --unit nginx\n"
		    "  emberctl timeline --last 1h --type offcpu --by state --unit postgresql\n"
		    "  emberctl timeline --last 1d --type rss --by unit\n"
		    "  emberctl timeline --last 1d --json | jq '.buckets | max_by(.seconds)'\n",
	.options_size = sizeof(struct timeline_command_options),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			HISTORY_TYPE_OPTIONS,
			{&timeline_options_group,
                         offsetof(struct timeline_command_options, timeline)},
			{&json_options, offsetof(struct timeline_command_options, json)},
			{0},
		},
	.max_operands = 1,
	.run = run,
};

#include "profile/range.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "profile/moment.h"

#define MAX_SLIVER (50 * MILLISECOND)

const struct option_group range_options = {
	"When (times: now, -10m, 14:05, '2026-12-25 14:05:30', RFC 3339, Unix seconds)",
	(const struct option_spec[]){
		{"last", .argument = "DURATION",
                 .help = "this long, up to now or --to (default: 5m)",
                 FIELD(option_duration, range_request, last), .min = MILLISECOND},
		{"from", "since", .argument = "TIME", .help = "from this time on",
                 FIELD(option_text, range_request, from)},
		{"to", "until", .argument = "TIME", .help = "up to, and not including, this time",
                 FIELD(option_text, range_request, to)},
		{"range", .argument = "RANGE",
                 .help = "in one word: 13:00..13:30, -2h..-1h, 14:05+10m",
                 FIELD(option_text, range_request, word)},
		{"align", .help = "move back to the last whole interval of the range's length",
                 FIELD(option_flag, range_request, align)},
		{0},
	},
};

/* The '+' of "14:05+10m". The length needs a unit, which tells it from a zone's offset. */
static const char *find_length(const char *word, int64_t *ret)
{
	const char *plus = strrchr(word, '+');

	if (!plus || !isalpha((unsigned char)plus[strlen(plus) - 1]))
		return NULL;
	return parse_duration(plus + 1, ret) ? plus : NULL;
}

bool range_is_word(const char *text)
{
	int64_t length;
	bool starts_as_time = isdigit((unsigned char)text[*text == '-' || *text == '@']) ||
	                      strncasecmp(text, "now", 3) == 0;

	return starts_as_time && !strchr(text, '/') &&
	       (strstr(text, "..") || find_length(text, &length));
}

static int parse_ends(const char *from, const char *to, int64_t now, struct span *ret,
                      struct error *error)
{
	TRY(moment_parse(from, now, -1, &ret->start, error));
	if (to && *to)
		return moment_parse(to, now, ret->start, &ret->end, error);
	ret->end = now;
	return 0;
}

static int parse_word(const char *word, int64_t now, struct span *ret, struct error *error)
{
	AUTO_FREE char *start = copy_text(word);
	const char *dots = strstr(word, "..");
	int64_t length = 0;
	const char *split = dots ? dots : find_length(word, &length);

	if (!split)
		return fail(error, -EINVAL,
		            "'%.80s' is not a range: write it like 13:00..13:30, -2h..-1h or "
		            "14:05+10m",
		            word);
	start[split - word] = '\0';
	TRY(parse_ends(start, dots ? dots + 2 : NULL, now, ret, error));
	if (!dots)
		ret->end = ret->start + length;
	return 0;
}

static int read_request(const struct range_request *request, int64_t now, struct span *ret,
                        struct error *error)
{
	if (request->word && (request->last || request->from || request->to))
		return fail(
			error, -EINVAL,
			"the range is given twice: leave out --last, --from and --to, or '%.80s'",
			request->word);
	if (request->from && request->last)
		return fail(
			error, -EINVAL,
			"--from and --last both say where the range starts: give one of them, or "
			"a start and a length as in --range 14:05+10m");
	if (request->word)
		return parse_word(request->word, now, ret, error);
	if (request->from)
		return parse_ends(request->from, request->to, now, ret, error);
	TRY(moment_parse(request->to ? request->to : "now", now, -1, &ret->end, error));
	ret->start = MAX(ret->end - (request->last ? request->last : RANGE_DEFAULT_LENGTH), 0);
	return 0;
}

int range_resolve(const struct range_request *request, int64_t now, struct span *ret,
                  struct error *error)
{
	TRY(read_request(request, now, ret, error));
	if (ret->start > now)
		return fail(error, -EINVAL,
		            "the range starts at %s, and it is only %s: give a time in the past",
		            format_local_time(ret->start).text, format_local_time(now).text);
	if (span_is_empty(*ret))
		return fail(error, -EINVAL,
		            "the range from %s to %s is empty: give an end that is after the start",
		            format_local_time(ret->start).text, format_local_time(ret->end).text);
	if (request->align) {
		/* Counted from the epoch, so that a change of the zone's offset shifts nothing. */
		int64_t length = ret->end - ret->start;
		ret->end = MAX(ret->end - ret->end % length, length);
		ret->start = ret->end - length;
	}
	return 0;
}

int history_request_resolve(struct history_request *request, int64_t now, struct error *error)
{
	struct range_request range = request->range;

	if (!range_is_given(&range) && trace_ids_are_set(&request->selector.labels.ids))
		range.last = RANGE_LENGTH_FOR_A_TRACE;
	return range_resolve(&range, now, &request->span, error);
}

int range_parse(const char *word, int64_t now, struct span *ret, struct error *error)
{
	return range_resolve(&(struct range_request){.word = (char *)word}, now, ret, error);
}

struct short_text format_unix_time(int64_t time)
{
	struct short_text out;
	int length = snprintf(out.text, sizeof(out.text), "%" PRId64 ".%09" PRId64, time / SECOND,
	                      time % SECOND);

	while (out.text[length - 1] == '0')
		length--;
	out.text[length - (out.text[length - 1] == '.')] = '\0';
	return out;
}

static struct short_text format_calendar(int64_t time, const char *format)
{
	struct short_text out = {0};
	struct tm local = {0};

	tzset();
	localtime_r(&(time_t){time / SECOND}, &local);
	strftime(out.text, sizeof(out.text), format, &local);
	return out;
}

struct short_text format_local_time(int64_t time)
{
	struct short_text out = format_calendar(time, "%F %T");
	size_t length = strlen(out.text);
	int milliseconds = time % SECOND / MILLISECOND;

	if (milliseconds)
		snprintf(out.text + length, sizeof(out.text) - length, ".%03d", milliseconds);
	return out;
}

struct span_text format_span(struct span span)
{
	const size_t date_length = strlen("2026-12-25 ");
	struct short_text start = format_local_time(span.start);
	struct short_text end = format_local_time(span.end);
	int64_t length = span.end - span.start;
	int64_t unit = length < MINUTE ? MILLISECOND : SECOND;
	struct span_text out;

	snprintf(out.text, sizeof(out.text), "%.32s to %.32s %.16s (%s)", start.text,
	         end.text + (memcmp(start.text, end.text, date_length) == 0 ? date_length : 0),
	         format_calendar(span.end, "%Z").text,
	         format_duration((length + unit / 2) / unit * unit).text);
	return out;
}

struct span_list profile_gaps(const struct profile *profile, int64_t now)
{
	struct span asked = {profile->info.asked.start, MIN(profile->info.asked.end, now)};
	size_t count = profile->covered.count;
	struct span_list gaps = {0};

	for (size_t i = 0; i <= count; i++) {
		struct span gap = {i > 0 ? profile->covered.items[i - 1].end : asked.start,
		                   i < count ? profile->covered.items[i].start : asked.end};
		int64_t sliver = count > 0 ? MAX_SLIVER : 0;
		if (i == 0 || i == count)
			sliver = MAX(sliver, profile->info.resolution);
		gap = span_intersection(gap, asked);
		if (gap.end - gap.start > sliver)
			VECTOR_PUSH(gaps, gap);
	}
	return gaps;
}

/* An input is a range of time in one word. The zone has summer time. */
#include "base/clock.h"
#include "fuzz.h"
#include "profile/range.h"

static bool run(struct cursor input)
{
	AUTO_FREE char *word = input_text(input);
	struct range_request request = {.word = word, .align = input.left % 2};
	struct span range, again;
	struct error error;
	int64_t length;

	range_is_word(word);
	if (range_resolve(&request, wall_now(), &range, &error) < 0)
		return false;
	EXPECT(range.start >= 0 && range.start < range.end && range.start <= wall_now());
	format_span(range);
	if (range.end > INT64_MAX / 4)
		return true;

	/* As emberctl sends it on, and as it is shown. */
	AUTO_FREE char *sent = format_text("%s..%s", format_unix_time(range.start).text,
	                                   format_unix_time(range.end).text);
	EXPECT(range_parse(sent, wall_now(), &again, &error) == 0);
	EXPECT(again.start == range.start && again.end == range.end);
	EXPECT(parse_duration(format_duration(range.end - range.start).text, &length));
	EXPECT(length == range.end - range.start);
	return true;
}

static void add_seeds(void)
{
	add_text_seed("13:00..13:30:15.25");
	add_text_seed("-2h30m..now-1.5 min");
	add_text_seed("2023-10-29 01:59+10m");
	add_text_seed("2023-03-26T02:30:00-03:30..2023-04-01 00:00 UTC");
	add_text_seed("@1600000000.5..");
}

FUZZ_TARGET(range, "range_resolve", "parse_duration")

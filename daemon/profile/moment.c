#include "profile/moment.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#define DIGITS "0123456789"
#define DAY_SECONDS (DAY / SECOND)
/* The year 2116: any duration can be added to an earlier time without overflow. */
#define MAX_SECONDS ((INT64_C(1) << 62) / SECOND)

/* What a wall clock shows. */
struct reading {
	struct tm fields;
	int64_t fraction;
};

static bool skip(const char **at, const char *any_of)
{
	if (!**at || !strchr(any_of, **at))
		return false;
	++*at;
	return true;
}

static bool read_digits(const char **at, int fewest, int most, int *ret)
{
	int count = 0;

	for (*ret = 0; count < most && isdigit((unsigned char)**at); count++)
		*ret = *ret * 10 + *(*at)++ - '0';
	return count >= fewest;
}

/* Parsed apart from the seconds, since a double cannot hold Unix time to the nanosecond. */
static int64_t read_fraction(const char **at)
{
	int64_t fraction = 0;

	if (**at != '.' || !isdigit((unsigned char)(*at)[1]))
		return 0;
	++*at;
	for (int64_t scale = SECOND / 10; isdigit((unsigned char)**at); scale /= 10)
		fraction += (*(*at)++ - '0') * scale;
	return fraction;
}

static bool read_date(const char **at, struct tm *fields)
{
	if (!read_digits(at, 4, 4, &fields->tm_year) || !skip(at, "-") ||
	    !read_digits(at, 1, 2, &fields->tm_mon) || !skip(at, "-") ||
	    !read_digits(at, 1, 2, &fields->tm_mday))
		return false;
	fields->tm_year -= 1900;
	fields->tm_mon -= 1;

	struct tm normal = *fields;
	timegm(&normal);
	return normal.tm_mon == fields->tm_mon && normal.tm_mday == fields->tm_mday;
}

static bool read_time_of_day(const char **at, struct reading *reading)
{
	struct tm *fields = &reading->fields;

	if (!read_digits(at, 1, 2, &fields->tm_hour) || !skip(at, ":") ||
	    !read_digits(at, 2, 2, &fields->tm_min))
		return false;
	if (skip(at, ":")) {
		if (!read_digits(at, 2, 2, &fields->tm_sec))
			return false;
		reading->fraction = read_fraction(at);
	}
	return fields->tm_hour < 24 && fields->tm_min < 60 && fields->tm_sec <= 60;
}

/* Seconds east of UTC. An unescaped '+' in a query string arrives as a space. */
static bool read_zone(const char *text, int *ret)
{
	const char *at = text + (*text == ' ');
	int sign = *at == '-' ? -1 : 1;
	int hours = 0;
	int minutes = 0;

	*ret = 0;
	if (strcasecmp(at, "Z") == 0 || strcasecmp(at, "UTC") == 0)
		return true;
	if ((!skip(&at, "+-") && at == text) || !read_digits(&at, 2, 2, &hours))
		return false;
	if ((skip(&at, ":") || *at) && !read_digits(&at, 2, 2, &minutes))
		return false;
	*ret = sign * (hours * 3600 + minutes * 60);
	return !*at && hours < 24 && minutes < 60;
}

static int misspelt(const char *text, struct error *error)
{
	return fail(error, -EINVAL,
	            "'%.80s' is not a time: write it like now, -10m, 14:05, '2026-12-25 14:05:30', "
	            "2026-12-25T14:05:30Z or as Unix seconds",
	            text);
}

static int from_seconds(const char *text, int64_t seconds, int64_t fraction, int64_t *ret,
                        struct error *error)
{
	if (seconds >= MAX_SECONDS)
		return fail(
			error, -EINVAL,
			"'%.80s' is too far in the future: give Unix time in seconds, and a year "
			"before 2116",
			text);
	*ret = seconds < 0 ? 0 : seconds * SECOND + fraction;
	return 0;
}

static long zone_offset(time_t when)
{
	struct tm local = {0};

	localtime_r(&when, &local);
	return local.tm_gmtoff;
}

/*
 * `shown` is the local time, converted as if it were UTC. When the clocks change, a local time may
 * occur twice, or never.
 */
static int from_local(const char *text, time_t shown, int64_t fraction, int64_t *ret,
                      struct error *error)
{
	long before = zone_offset(shown - DAY_SECONDS);
	long after = zone_offset(shown + DAY_SECONDS);
	bool fits_before = zone_offset(shown - before) == before;
	bool fits_after = zone_offset(shown - after) == after;

	if (!fits_before && !fits_after)
		return fail(
			error, -EINVAL,
			"'%.80s' never was in this time zone, since the clocks went forward: give "
			"a time before or after the change",
			text);
	if (fits_before && fits_after && before != after) {
		char spelling[2][40];
		struct tm local;
		for (int i = 0; i < 2; i++)
			strftime(spelling[i], sizeof(spelling[i]), "%FT%T%z",
			         localtime_r(&(time_t){shown - (i ? after : before)}, &local));
		return fail(error, -EINVAL,
		            "'%.80s' is ambiguous, since the clocks went back: write %s or %s",
		            text, spelling[0], spelling[1]);
	}
	return from_seconds(text, shown - (fits_before ? before : after), fraction, ret, error);
}

static int parse_dated(const char *text, int64_t *ret, struct error *error)
{
	struct reading reading = {0};
	const char *at = text;
	int offset;

	if (!read_date(&at, &reading.fields) ||
	    (*at && !(skip(&at, "Tt _") && read_time_of_day(&at, &reading))))
		return misspelt(text, error);
	time_t shown = timegm(&reading.fields);
	if (!*at)
		return from_local(text, shown, reading.fraction, ret, error);
	if (!read_zone(at, &offset))
		return misspelt(text, error);
	return from_seconds(text, shown - offset, reading.fraction, ret, error);
}

static int parse_time_of_day(const char *text, int64_t now, int64_t after, int64_t *ret,
                             struct error *error)
{
	struct reading reading = {0};
	const char *at = text;

	if (!read_time_of_day(&at, &reading) || *at)
		return misspelt(text, error);

	/* Just after the clocks go back, use the old offset, so that the repeated hour is past. */
	time_t seconds = now / SECOND;
	time_t shown_now = seconds + zone_offset(seconds);
	long lead = MAX(zone_offset(seconds - HOUR / SECOND) - zone_offset(seconds), 0);
	time_t today = shown_now - shown_now % DAY_SECONDS + reading.fields.tm_hour * 3600L +
	               reading.fields.tm_min * 60L + reading.fields.tm_sec;
	if (today * SECOND + reading.fraction > (shown_now + lead) * SECOND + now % SECOND) {
		TRY(from_local(text, today - DAY_SECONDS, reading.fraction, ret, error));
		if (*ret > after)
			return 0;
	}
	return from_local(text, today, reading.fraction, ret, error);
}

static int parse_unix(const char *text, int64_t *ret, struct error *error)
{
	const char *digits = text + (*text == '@');
	const char *at = digits + strspn(digits, DIGITS);
	bool has_digits = at > digits;
	int64_t fraction = read_fraction(&at);

	if (!has_digits || *at)
		return misspelt(text, error);
	return from_seconds(text, strtoll(digits, NULL, 10), fraction, ret, error);
}

int moment_parse(const char *text, int64_t now, int64_t after, int64_t *ret, struct error *error)
{
	const char *relative = strncasecmp(text, "now", 3) == 0 ? text + 3 : text;
	size_t digits = strspn(text, DIGITS);
	int64_t ago = 0;

	if (relative != text || *relative == '-') {
		if (*relative && (*relative != '-' || !parse_duration(relative + 1, &ago)))
			return misspelt(text, error);
		*ret = MAX(now - ago, 0);
		return 0;
	}
	tzset();
	if (text[digits] == '-')
		return parse_dated(text, ret, error);
	if (text[digits] == ':')
		return parse_time_of_day(text, now, after, ret, error);
	return parse_unix(text, ret, error);
}

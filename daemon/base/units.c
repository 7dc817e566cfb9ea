#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

struct unit {
	const char *name;
	int64_t scale;
};

static const struct unit time_units[] = {
	{"w", 7 * DAY},  {"d", DAY},          {"h", HOUR},         {"m", MINUTE},
	{"s", SECOND},   {"ms", MILLISECOND}, {"us", MICROSECOND}, {"ns", 1},
	{"min", MINUTE}, {"sec", SECOND},     {"", SECOND},        {0},
};

static const struct unit size_units[] = {
	{"", 1},           {"b", 1},        {"k", KIB},       {"kb", KIB},       {"kib", KIB},
	{"m", MIB},        {"mb", MIB},     {"mib", MIB},     {"g", KIB *MIB},   {"gb", KIB *MIB},
	{"gib", KIB *MIB}, {"t", MIB *MIB}, {"tb", MIB *MIB}, {"tib", MIB *MIB}, {0},
};

bool parse_integer(const char *text, int64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoll(text, &end, 10);
	return end != text && *end == '\0' && errno == 0;
}

/* Reads a decimal number and its unit, adds their product to `total`, and gives the unit. */
static const struct unit *add_term(const char **text, const struct unit *units, int64_t *total)
{
	size_t digits = strspn(*text, "0123456789.");
	char *end;
	long double number = strtold(*text, &end);

	if (digits == 0 || end != *text + digits)
		return NULL;
	end += strspn(end, " ");
	size_t letters = 0;
	while (isalpha((unsigned char)end[letters]))
		letters++;
	for (; units->name; units++) {
		if (strlen(units->name) != letters || strncasecmp(units->name, end, letters) != 0)
			continue;
		/* Half the range, so that a time plus or minus any duration cannot overflow. */
		if (number * units->scale + *total >= 0x1p62L)
			return NULL;
		*total += llroundl(number * units->scale);
		*text = end + letters + strspn(end + letters, " ");
		return units;
	}
	return NULL;
}

bool parse_duration(const char *text, int64_t *ret)
{
	bool first = true;

	*ret = 0;
	do {
		const struct unit *unit = add_term(&text, time_units, ret);
		/* "1h30" could mean minutes or seconds. */
		if (!unit || (!unit->name[0] && (!first || *text)))
			return false;
		first = false;
	} while (*text);
	return true;
}

bool parse_size(const char *text, int64_t *ret)
{
	*ret = 0;
	return add_term(&text, size_units, ret) && *text == '\0';
}

struct short_text format_count(double count)
{
	struct short_text out = {0};
	char digits[32];
	char *at = out.text;

	snprintf(digits, sizeof(digits), "%.0f", fabs(count));
	if (count < -0.5)
		*at++ = '-';
	for (size_t i = 0, length = strlen(digits); i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	return out;
}

struct short_text format_duration(int64_t nanoseconds)
{
	struct short_text out = {"0s"};
	size_t used = 0;

	/* Days, not weeks: "7d" is how people state retention. */
	for (const struct unit *unit = &time_units[1]; nanoseconds > 0; unit++) {
		if (nanoseconds >= unit->scale)
			used += snprintf(out.text + used, sizeof(out.text) - used, "%" PRId64 "%s",
			                 nanoseconds / unit->scale, unit->name);
		nanoseconds %= unit->scale;
	}
	return out;
}

struct short_text format_size(double bytes)
{
	static const char *const names[] = {"B", "KB", "MB", "GB", "TB"};
	struct short_text out;
	size_t unit = 0;

	for (; fabs(bytes) >= 1024 && unit + 1 < ARRAY_LENGTH(names); unit++)
		bytes /= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f %s", unit > 0, bytes, names[unit]);
	return out;
}

#include "report/measure.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

static struct measure natural_measure(const struct profile_info *info)
{
	if (info->type == PROFILE_CPU)
		return (struct measure){SHOWN_COUNT, "samples", info->period,
		                        info->period ? (double)SECOND / info->period : 0};
	if (profile_types[info->type].averages)
		return (struct measure){SHOWN_COUNT, profile_types[info->type].averages};
	if (info->unit == WEIGHT_NANOSECONDS)
		return (struct measure){SHOWN_MICROSECONDS, "microseconds", MICROSECOND};
	if (info->unit == WEIGHT_BYTES)
		return (struct measure){SHOWN_BYTES, "bytes", 1};
	if (info->type != PROFILE_OTHER)
		return (struct measure){SHOWN_COUNT, info->measure[0] ? info->measure : "events",
		                        1};
	return (struct measure){SHOWN_COUNT, info->measure[0] ? info->measure : "samples", 1,
	                        .keeps_fractions = true};
}

int measure_choose(const struct profile_info *info, enum value_choice choice, struct measure *ret,
                   struct error *error)
{
	*ret = natural_measure(info);
	if (choice == VALUE_TIME && profile_types[info->type].by_time)
		return fail(error, -EINVAL,
		            "this profile was captured by %s: for time, capture --type %s",
		            ret->unit, profile_types[profile_types[info->type].by_time].name);
	if ((choice == VALUE_TIME && info->unit != WEIGHT_NANOSECONDS) ||
	    (choice == VALUE_BYTES && info->unit != WEIGHT_BYTES))
		return fail(
			error, -EINVAL,
			"this profile counts %s, so --value %s has nothing to show: leave it out",
			ret->unit, choice == VALUE_TIME ? "time" : "bytes");
	if (choice == VALUE_TIME)
		*ret = (struct measure){SHOWN_MICROSECONDS, "microseconds", MICROSECOND};
	if (!profile_types[info->type].averages &&
	    (choice == VALUE_COUNT || (choice == VALUE_SAMPLES && info->type != PROFILE_CPU))) {
		bool are_samples = choice == VALUE_SAMPLES || info->type == PROFILE_CPU;
		*ret = (struct measure){SHOWN_COUNT, are_samples ? "samples" : "events",
		                        .keeps_fractions = ret->keeps_fractions};
	}
	ret->has_units = ret->kind == SHOWN_MICROSECONDS && profile_type_has_waits(info->type);
	return 0;
}

double measure_total(const struct measure *measure, const struct profile *profile)
{
	double total = 0;

	for (size_t i = 0; i < profile->rows.count; i++)
		total += measure_row(measure, &profile->rows.items[i]);
	return total;
}

char *put_digits(char *out, uint64_t number)
{
	char *end = out + 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		end++;
	for (char *at = end; at > out; number /= 10)
		*--at = '0' + number % 10;
	return end;
}

char *put_decimal(char *out, double value)
{
	if (value >= 0 && value < 0x1p63 && value == (double)(int64_t)value)
		return put_digits(out, (int64_t)value);

	char *end = out + snprintf(out, sizeof(struct short_text), "%.6f",
	                           fmax(fmin(value, 1e36), -1e36));
	while (end[-1] == '0')
		end--;
	return end - (end[-1] == '.');
}

struct short_text format_decimal(double value)
{
	struct short_text out;

	*put_decimal(out.text, value) = '\0';
	return out;
}

struct short_text format_waited(double nanoseconds)
{
	struct short_text out = {"0"};
	bool is_long = fabs(nanoseconds) >= 0.9995 * SECOND;
	double value = fmax(fmin(nanoseconds / (is_long ? SECOND : MILLISECOND), 1e30), -1e30);

	if (value != 0)
		snprintf(out.text, sizeof(out.text), "%.*f %s",
		         (fabs(value) < 99.95) + (fabs(value) < 9.995), value,
		         is_long ? "s" : "ms");
	return out;
}

struct short_text measure_number(const struct measure *measure, double value)
{
	if (measure->has_units)
		return format_waited(value * MICROSECOND);
	return format_decimal(measure->keeps_fractions ? value : round(value));
}

struct short_text measure_words(const struct measure *measure, double value)
{
	struct short_text out;

	if (measure->kind == SHOWN_BYTES)
		return format_size(value);
	if (measure->kind == SHOWN_COUNT) {
		bool is_fraction = measure->keeps_fractions && value != floor(value);
		AUTO_FREE char *words = format_text(
			"%s %s", (is_fraction ? format_decimal(value) : format_count(value)).text,
			measure->unit);
		text_clean(out.text, sizeof(out.text), words, strlen(words));
	} else if (fabs(value) < 1e3) {
		snprintf(out.text, sizeof(out.text), "%.0f µs", value);
	} else if (fabs(value) < 1e6) {
		snprintf(out.text, sizeof(out.text), "%.1f ms", value / 1e3);
	} else {
		snprintf(out.text, sizeof(out.text), "%.2f s", value / 1e6);
	}
	return out;
}

double round_keeping_total(double value, double *carry)
{
	double whole = fmax(floor(value + *carry + 0.5), 0);

	*carry += value - whole;
	return whole;
}

/* The number that a report shows for each row, and its unit. */
#pragma once

#include "base/units.h"
#include "report/output.h"

enum shown_unit {
	SHOWN_COUNT,
	SHOWN_MICROSECONDS,
	SHOWN_BYTES
};

struct measure {
	enum shown_unit kind;
	const char *unit; /* "samples", "microseconds", "bytes", "events", or a file's own word */
	double divisor; /* Of a row's weight; 0 to show its count instead. */
	double frequency; /* The stated rate of CPU samples; 0 for anything else. */
	bool has_units; /* Each number in a column shows its unit, since waits vary so widely. */
	bool keeps_fractions; /* Do not round: the fractions came from a file, not from scaling. */
};

/* Borrows `info`. */
int measure_choose(const struct profile_info *info, enum value_choice choice, struct measure *ret,
                   struct error *error);

static inline double measure_row(const struct measure *measure, const struct row *row)
{
	return measure->divisor > 0 ? row->weight / measure->divisor : row->count;
}

double measure_total(const struct measure *measure, const struct profile *profile);

/* For columns: "5874", "65.4 s", or "0.25" where fractions are kept. */
struct short_text measure_number(const struct measure *measure, double value);
/* For people: "5,874 samples", "1.25 s", "12.3 MB". */
struct short_text measure_words(const struct measure *measure, double value);
/* A time to about three digits: "65.4 s", "0.04 ms". */
struct short_text format_waited(double nanoseconds);
/* Up to six decimals, and none that are not needed. */
struct short_text format_decimal(double value);
/* For arrays of millions, where printf would take most of the time. Returns the end. */
char *put_digits(char *out, uint64_t number);
char *put_decimal(char *out, double value); /* Needs the room of a short_text. */

/* Rounds a series of numbers so that their sum is kept. `carry` starts at 0. */
double round_keeping_total(double value, double *carry);

static inline double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

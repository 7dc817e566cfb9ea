/* What the text reports share. */
#pragma once

#include "report/report.h"

#define DEFAULT_TABLE_ROWS 50

/* The headline, the unit where that does not state it, and the filters. */
void put_table_heading(const struct report *report, FILE *out);
/* The width of a column that holds numbers up to `largest`. */
int column_width(const struct measure *measure, double largest);
/* How many of `count` rows --limit lets through. */
size_t rows_to_show(const struct output_options *options, size_t count, size_t by_default);
/* The same, and prints "Showing N of M" if rows are left out. */
size_t announce_rows(const struct report *report, size_t count, const char *noun, FILE *out);

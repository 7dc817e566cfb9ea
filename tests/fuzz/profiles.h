/* What the targets that yield a profile share. */
#pragma once

#include "fuzz.h"
#include "report/read/readers.h"

/* A few rows of a profile with awkward names, and a total. */
struct profile *small_profile(unsigned seed);
/* Adds such profiles as the writer of that format gives them, but unzipped. */
void add_written_seeds(const char *format);

/* Writes it in one of many ways, and checks that the output is valid and keeps the total. */
void check_profile(const struct profile *profile, size_t choice);
/* Gives the input to one reader, whatever it looks like, then to the one that it looks like. */
bool check_reader(reader_function *reader, struct cursor bytes);

/* The formats that are written in JSON. */
#pragma once

#include <jansson.h>

#include "report/read/input.h"

/* Larger numbers are no weights, and their sums would not stay finite. */
#define LARGEST_JSON_NUMBER 0x1p63

typedef int json_reader(const struct input *input, const json_t *file, struct profile *profile,
                        struct error *error);

json_reader read_cpuprofile, read_heapprofile, read_speedscope;

/* "" for what is missing or no string. */
const char *json_text_at(const json_t *object, const char *key);
/* Whether it is a number from 0 up to LARGEST_JSON_NUMBER. */
bool json_to_amount(const json_t *value, double *ret);
int json_damaged(const struct input *input, const char *fault, struct error *error);

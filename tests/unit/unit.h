/* Each test_*.c is one program. It defines unit_suite(), and main.c runs that. */
#pragma once

#include <check.h>

Suite *unit_suite(void);

/* UNIT_SUITE("name", first_test, second_test) defines unit_suite() for the usual case. */
#define UNIT_SUITE(name, ...)                                                     \
	Suite *unit_suite(void)                                                   \
	{                                                                         \
		return unit_suite_of(name, (const TTest *[]){__VA_ARGS__, NULL}); \
	}

Suite *unit_suite_of(const char *name, const TTest *const *tests);

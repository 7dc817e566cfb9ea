#include <regex.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "profile/pattern.h"
#include "unit.h"

static void release(struct pattern *pattern)
{
	option_pattern.release(pattern);
}

#define AUTO_PATTERN __attribute__((cleanup(release)))

static struct pattern compiled(const char *text)
{
	struct pattern pattern = {0};
	struct error error;

	ck_assert_msg(option_pattern.parse(NULL, text, &pattern, &error) == 0, "%s", error.message);
	return pattern;
}

static char *repeated(const char *text, size_t times, const char *ending)
{
	struct buffer all = {0};

	while (times--)
		buffer_append(&all, text, strlen(text));
	buffer_append(&all, ending, strlen(ending));
	return buffer_text(&all);
}

static const char *const names[] = {
	"",
	"a",
	"b",
	"ab",
	"ba",
	"aa",
	"aaa",
	"aaaab",
	"abab",
	"a b",
	" a",
	"b ",
	"a_b",
	"a-b",
	"a.b",
	"a\\b",
	"[a]",
	"a{2}",
	"(a)",
	"a|b",
	"a+",
	"^a$",
	"A1",
	"n",
	"a\tb",
	"a\vb",
	"-",
	"]",
	"}",
	"caf\xc3\xa9",
	":",
	"a,b",
	"x41",
	"Qa+E",
	"kworker/u8:2",
	"std::vector<int, std::allocator<int> >::push_back(int const&)",
};

/* Whether glibc took the pattern. */
static bool assert_agrees_with_glibc(const char *text)
{
	AUTO_PATTERN struct pattern pattern = {0};
	struct error error = {"taken"};
	regex_t reference;
	bool is_valid = regcomp(&reference, text, REG_EXTENDED | REG_NOSUB) == 0;

	if (is_valid != (option_pattern.parse(NULL, text, &pattern, &error) == 0))
		ck_abort_msg("%s: %s", text, error.message);
	if (!is_valid)
		return false;
	for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
		if (pattern_matches(&pattern, names[i]) !=
		    !regexec(&reference, names[i], 0, NULL, 0))
			ck_abort_msg("%s differs on '%s'", text, names[i]);
	if (pattern_check(&pattern, &error) < 0)
		ck_abort_msg("%s", error.message);
	regfree(&reference);
	return true;
}

START_TEST(what_perl_reads_otherwise_keeps_its_posix_meaning)
{
	static const char *const patterns[] = {
		"\\<b",    "a\\>",
		"\\`a",    "b\\'",
		"[\\]",    "[\\w]",
		"a[\\.]b", "^a{,2}b",
		"^a{,}$",  "^a+?$",
		"^a*+a",   "^a{2}{2}b",
		"a)",      "a}",
		"\\n",     "a\\tb",
		"\\x41",   "\\Qa+\\E",
		"\\A",     "a\\sb",
		"[]a]",    "[^]a]",
		"[a-]",    "[--.]",
		"[[.-.]]", "[[=a=]]b",
		"[:a:]",   "[[.a.]-b]",
		"()",      "(|a)b",
		"",        "f[^a-z]{2}$",
		"caf\\w",  "^[[:alpha:]_]+$",
	};

	for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++)
		ck_assert_msg(assert_agrees_with_glibc(patterns[i]), "%s", patterns[i]);
}

static void assert_random_patterns_agree(const char *prefix, const char *const *tokens,
                                         size_t token_count, const char *suffix)
{
	unsigned seed = 1;
	size_t valid = 0;
	const size_t tries = 15000;

	for (size_t i = 0; i < tries; i++) {
		AUTO_BUFFER struct buffer middle = {0};
		for (int left = 1 + rand_r(&seed) % 6; left > 0; left--) {
			const char *token = tokens[rand_r(&seed) % token_count];
			buffer_append(&middle, token, strlen(token));
		}
		AUTO_FREE char *text = format_text("%s%s%s", prefix, buffer_text(&middle), suffix);
		valid += assert_agrees_with_glibc(text);
	}
	ck_assert_uint_gt(valid, tries / 4);
	ck_assert_uint_lt(valid, tries);
}

static const char *const tokens[] = {
	"a",    "a",    "b",     "b",     " ",   "_",   ".",   "-",    "]",   "}",    "(",
	")",    "(a)",  "(a|b)", "(a*)",  "|",   "*",   "+",   "?",    "{",   "{2}",  "{0}",
	"{1,}", "{,2}", "{1,2}", "{2,1}", "{}",  "^",   "$",   "\\b",  "\\B", "\\<",  "\\>",
	"\\`",  "\\'",  "\\w",   "\\W",   "\\s", "\\S", "\\.", "\\\\", "\\n", "[ab]", "[^a]",
};

START_TEST(random_patterns_agree_with_glibc)
{
	assert_random_patterns_agree("", tokens, ARRAY_LENGTH(tokens), "");
}

START_TEST(random_alternatives_agree_with_glibc)
{
	static const char *const branches[] = {
		"ab|", "aa|",   "a$|",         "a*b|", "a+ |", "a{0}n|",
		"ba|", "b\\>|", "a(b|.b|-)$|", "a",    "(",    ")",
	};

	assert_random_patterns_agree("^(", branches, ARRAY_LENGTH(branches), "x)");
}

START_TEST(a_list_of_hundreds_of_names_is_matched_against_a_large_profile)
{
	AUTO_BUFFER struct buffer list = {0};
	struct error error;

	for (int i = 0; i < 300; i++) {
		AUTO_FREE char *branch = format_text("%s%cfunc_%d$", i ? "|" : "", 'a' + i % 20, i);
		buffer_append(&list, branch, strlen(branch));
	}

	AUTO_PATTERN struct pattern pattern = compiled(buffer_text(&list));
	for (int i = 0; i < 40000; i++) {
		AUTO_FREE char *name =
			format_text("library::container<element, allocator<element>>::%cfunc_%d",
		                    'a' + i % 20, i);
		if (pattern_matches(&pattern, name) != (i < 300))
			ck_abort_msg("%s", name);
	}
	ck_assert_int_eq(pattern_check(&pattern, &error), 0);
}

START_TEST(random_brackets_agree_with_glibc)
{
	static const char *const members[] = {
		"a",     "b",     "z",         "-",         "-",        "]",      "[",
		"^",     "\\",    ".",         ":",         "=",        " ",      "\xc3",
		"[.a.]", "[=b=]", "[:alpha:]", "[:punct:]", "[:word:]", "[.ab.]",
	};

	assert_random_patterns_agree("[", members, ARRAY_LENGTH(members), "]");
}

/* Backtracking gives up on the first branch, so the second is left to the DFA matcher. */
START_TEST(the_dfa_matcher_agrees_too)
{
	AUTO_FREE char *prefix = repeated("(|)", 13, "#|");
	unsigned seed = 2;

	for (int i = 0; i < 1000; i++) {
		const char *parts[4];
		for (size_t part = 0; part < ARRAY_LENGTH(parts); part++)
			parts[part] = tokens[rand_r(&seed) % ARRAY_LENGTH(tokens)];
		AUTO_FREE char *text =
			format_text("%s%s%s%s%s", prefix, parts[0], parts[1], parts[2], parts[3]);
		assert_agrees_with_glibc(text);
	}
}

START_TEST(patterns_that_are_exponential_elsewhere_get_their_answer)
{
	AUTO_FREE char *boundaries = repeated("(\\b|\\B)", 24, "a$");
	const char *const patterns[] = {boundaries, "^(a|aa)*$", "^(a+)+$", "(.*a){20}$",
	                                "a.+a.+a.+a.+a$"};
	AUTO_FREE char *matching = repeated("a", 1000, "");
	AUTO_FREE char *other = repeated("a", 1000, "!");

	for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++) {
		AUTO_PATTERN struct pattern pattern = compiled(patterns[i]);
		ck_assert(pattern_matches(&pattern, matching));
		ck_assert(!pattern_matches(&pattern, other));
		ck_assert_int_eq(pattern_check(&pattern, &(struct error){0}), 0);
	}
}

START_TEST(the_time_limit_is_for_all_names_together)
{
	AUTO_FREE char *text = repeated("(.?|.)", 100, "[#!]");
	AUTO_PATTERN struct pattern pattern = {0};
	struct error error;
	int matched = 0;

	ck_assert_int_eq(option_name_pattern.parse(NULL, text, &pattern, &error), 0);
	for (; matched < 100000 && pattern_check(&pattern, &error) == 0; matched++) {
		AUTO_FREE char *name = format_text("worker-%d", matched);
		ck_assert(!pattern_matches(&pattern, name));
	}
	ck_assert_int_gt(matched, 1);
	ck_assert_int_eq(pattern_check(&pattern, &error), -E2BIG);
	ck_assert_ptr_nonnull(strstr(error.message, "too costly"));
	pattern_reset(&pattern);
	ck_assert(pattern_matches(&pattern, "worker#"));
	ck_assert_int_eq(pattern_check(&pattern, &error), 0);
}

START_TEST(many_names_do_not_exhaust_a_plain_pattern)
{
	AUTO_PATTERN struct pattern pattern = {0};
	struct error error;

	ck_assert_int_eq(option_name_pattern.parse(NULL, "^w.*[05]$", &pattern, &error), 0);
	for (int i = 0; i < 300000; i++) {
		AUTO_FREE char *name = format_text("worker-%d", i);
		if (pattern_matches(&pattern, name) != (i % 5 == 0))
			ck_abort_msg("%s", name);
	}
	ck_assert_int_eq(pattern_check(&pattern, &error), 0);
}

START_TEST(what_cannot_be_bounded_is_refused)
{
	AUTO_FREE char *deep = repeated("(", 8000, "");
	AUTO_FREE char *closed = repeated(")", 8000, "");
	AUTO_FREE char *nested = format_text("%s%s", deep, closed);
	const char *const cases[][2] = {
		{"((ab){999}){999}", "too large"},
		{"a{99999999999}", "too large"},
		{nested, "too large"},
		{"(a*)*\\1", "back-references"},
		{"\\d", "[0-9]"},
		{"[\\d_]", "[0-9]"},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		AUTO_PATTERN struct pattern pattern = {0};
		struct error error;
		ck_assert_int_eq(option_pattern.parse(NULL, cases[i][0], &pattern, &error),
		                 -EINVAL);
		ck_assert_ptr_nonnull(strstr(error.message, cases[i][1]));
	}
}

UNIT_SUITE("pattern", what_perl_reads_otherwise_keeps_its_posix_meaning,
           random_patterns_agree_with_glibc, random_alternatives_agree_with_glibc,
           a_list_of_hundreds_of_names_is_matched_against_a_large_profile,
           random_brackets_agree_with_glibc, the_dfa_matcher_agrees_too,
           patterns_that_are_exponential_elsewhere_get_their_answer,
           the_time_limit_is_for_all_names_together, many_names_do_not_exhaust_a_plain_pattern,
           what_cannot_be_bounded_is_refused)

/* pcre2_pattern_convert() will not do: it knows none of GNU's escapes, nor a{,3}, nor a+?. */
#include "profile/pattern_syntax.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <wctype.h>

#include "base/memory.h"

#define UNBOUNDED (-1)
#define OPEN_GROUP "(?:"
#define LITERAL_SIZE 4 /* \xHH */

/* What a repeat would apply to. */
enum operand {
	OPERAND_NONE,
	OPERAND_CHARACTER,
	OPERAND_GROUP,
	OPERAND_REPEAT,
};

struct translator {
	const char *text, *at;
	struct buffer *out;
	enum operand operand;
	size_t operand_start; /* In `out`. */
	/* Where each open group starts in `out`. Until it closes, NULs separate its branches. */
	VECTOR(size_t) open_groups;
	struct error *error;
};

static int refuse(struct translator *translator, const char *reason)
{
	return fail(translator->error, -EINVAL,
	            "'%.200s' is not a regular expression (%s): put a backslash before a literal "
	            "( [ { * + or ?",
	            translator->text, reason);
}

static void put(struct translator *translator, const char *text)
{
	buffer_append(translator->out, text, strlen(text));
}

static void put_literal(struct translator *translator, char byte)
{
	char code[8];

	snprintf(code, sizeof(code), "\\x%02x", (unsigned char)byte);
	put(translator, code);
}

static void put_operand(struct translator *translator, enum operand operand, const char *text)
{
	translator->operand = operand;
	translator->operand_start = translator->out->size;
	put(translator, text);
}

static bool skip(struct translator *translator, char wanted)
{
	bool is_next = *translator->at == wanted;

	translator->at += is_next;
	return is_next;
}

/* pprof's users expect \d to be a digit, but POSIX would silently match the letter. */
static int refuse_digit_escape(struct translator *translator, char letter)
{
	if (letter != 'd' && letter != 'D')
		return 0;
	return fail(translator->error, -EINVAL,
	            "a POSIX regular expression has no \\d or \\D: write [0-9] or [^0-9]");
}

static int translate_escape(struct translator *translator)
{
	static const char *const anchors[UCHAR_MAX + 1] = {
		['b'] = "\\b", ['<'] = "\\b(?=\\w)",  ['`'] = "\\A",
		['B'] = "\\B", ['>'] = "\\b(?<=\\w)", ['\''] = "\\z",
	};
	char letter = *translator->at++;

	if (!letter)
		return refuse(translator, "it ends in a backslash");
	if (isdigit((unsigned char)letter))
		return fail(translator->error, -EINVAL,
		            "back-references are too costly to match: write the text out again");
	TRY(refuse_digit_escape(translator, letter));
	if (anchors[(unsigned char)letter]) {
		put_operand(translator, OPERAND_NONE, anchors[(unsigned char)letter]);
	} else if (strchr("wWsS", letter)) {
		put_operand(translator, OPERAND_CHARACTER, (char[]){'\\', letter, '\0'});
	} else {
		put_operand(translator, OPERAND_CHARACTER, "");
		put_literal(translator, letter);
	}
	return 0;
}

/* One member of a bracket expression: a byte, [.x.], [=x=] or [:class:]. */
struct member {
	char name[16];
	char kind; /* '.' for a plain byte too. */
};

static int read_member(struct translator *translator, struct member *ret)
{
	const char *at = translator->at;

	if (!*at)
		return refuse(translator, "a [ is not closed");
	if (at[0] != '[' || !at[1] || !strchr(".=:", at[1])) {
		*ret = (struct member){{*translator->at++}, '.'};
		return 0;
	}

	const char *end = strstr(at + 2, (char[]){at[1], ']', '\0'});
	if (!end)
		return refuse(translator, "a [ is not closed");
	ret->kind = at[1];
	snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(end - at - 2), at + 2);
	translator->at = end + 2;
	if (ret->kind == ':' ? !wctype(ret->name) : strlen(ret->name) != 1)
		return refuse(translator, "it names an unknown class of characters");
	return 0;
}

static int translate_member_or_range(struct translator *translator)
{
	struct member first, last;

	TRY(read_member(translator, &first));
	if (first.kind == ':') {
		AUTO_FREE char *class = format_text("[:%s:]", first.name);
		put(translator, class);
	} else {
		put_literal(translator, *first.name);
	}
	if (first.kind != '.' || translator->at[0] != '-' || translator->at[1] == ']')
		return 0;
	translator->at++;
	TRY(read_member(translator, &last));
	if (last.kind != '.' || (unsigned char)*last.name < (unsigned char)*first.name)
		return refuse(translator, "a range has a wrong end");
	put(translator, "-");
	put_literal(translator, *last.name);
	return 0;
}

static int translate_bracket(struct translator *translator)
{
	const char *start = translator->at;

	put_operand(translator, OPERAND_CHARACTER, skip(translator, '^') ? "[^" : "[");
	TRY(translate_member_or_range(translator));
	while (!skip(translator, ']')) {
		if (translator->at[0] == '-' && translator->at[1] != ']')
			return refuse(translator, "a range has no start");
		TRY(translate_member_or_range(translator));
	}
	put(translator, "]");
	for (const char *at = start; at < translator->at; at++)
		if (*at == '\\')
			TRY(refuse_digit_escape(translator, *++at));
	return 0;
}

static int put_repeat(struct translator *translator, int least, int most)
{
	struct buffer *out = translator->out;
	char counts[32];

	if (translator->operand == OPERAND_NONE)
		return refuse(translator, "a repeat follows nothing that can be repeated");

	AUTO_FREE char *operand = copy_text(buffer_text(out) + translator->operand_start);
	/* Wrap the first repeat in a group, or PCRE2 reads a second as "lazy" or "possessive". */
	if (translator->operand == OPERAND_REPEAT) {
		out->size = translator->operand_start;
		put(translator, OPEN_GROUP);
		put(translator, operand);
		put(translator, ")");
	}
	if (most != UNBOUNDED)
		snprintf(counts, sizeof(counts), "{%d,%d}", least, most);
	else if (translator->operand != OPERAND_CHARACTER || least == 0)
		snprintf(counts, sizeof(counts), "{%d,}", least);
	else
		snprintf(counts, sizeof(counts), "{%d}", least);
	put(translator, counts);
	/* Write x+ as xx*: the DFA matcher keeps a state for each length of x+, but one for x*. */
	if (!strchr(counts, ',')) {
		put(translator, operand);
		put(translator, "*");
	}
	translator->operand = OPERAND_REPEAT;
	return 0;
}

static int read_count(struct translator *translator, int absent)
{
	char *end;

	if (!isdigit((unsigned char)*translator->at))
		return absent;
	unsigned long count = strtoul(translator->at, &end, 10);
	translator->at = end;
	return MIN(count, INT_MAX);
}

static int translate_counts(struct translator *translator)
{
	bool is_empty = *translator->at == '}';
	int least = read_count(translator, 0);
	int most = skip(translator, ',') ? read_count(translator, UNBOUNDED) : least;

	if (is_empty || !skip(translator, '}') || (most != UNBOUNDED && most < least))
		return refuse(translator, "a { does not start a count such as {2} or {2,5}");
	return put_repeat(translator, least, most);
}

static int compare_branches(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* How many of the branches, from the first on, start with the same literal and do not repeat it. */
static size_t count_like_first(char *const *branches, size_t count)
{
	size_t like = 0;

	if (strncmp(*branches, "\\x", 2) != 0)
		return 0;
	while (like < count && strncmp(branches[like], *branches, LITERAL_SIZE) == 0 &&
	       branches[like][LITERAL_SIZE] != '{')
		like++;
	return like;
}

/*
 * PCRE2 tries every branch at every position, so a list of some hundred names would reach the time
 * limit. Sorted branches can share their first letter: ab|ac becomes a(?:b|c).
 */
static void put_branches(struct translator *translator, char **branches, size_t count)
{
	for (size_t first = 0, like; first < count; first += MAX(like, 1)) {
		like = count_like_first(branches + first, count - first);
		put(translator, first ? "|" : "");
		if (like < 2) {
			put(translator, branches[first]);
			continue;
		}
		buffer_append(translator->out, branches[first], LITERAL_SIZE);
		for (size_t i = first; i < first + like; i++) {
			put(translator, i == first ? OPEN_GROUP : "|");
			put(translator, branches[i] + LITERAL_SIZE);
		}
		put(translator, ")");
	}
}

/* Rewrites the branches that lie in the output from `start` on. */
static void join_branches(struct translator *translator, size_t start)
{
	AUTO_BUFFER struct buffer text = {0};
	VECTOR(char *) branches = {0};

	buffer_append(&text, buffer_text(translator->out) + start, translator->out->size - start);
	for (char *at = buffer_text(&text), *end = at + text.size; at <= end; at += strlen(at) + 1)
		VECTOR_PUSH(branches, at);
	sort_array(branches.items, branches.count, sizeof(*branches.items), compare_branches);
	translator->out->size = start;
	put_branches(translator, branches.items, branches.count);
	free(branches.items);
}

static void close_group(struct translator *translator)
{
	size_t start = translator->open_groups.items[--translator->open_groups.count];

	join_branches(translator, start + strlen(OPEN_GROUP));
	put_operand(translator, OPERAND_GROUP, ")");
	translator->operand_start = start;
}

static int translate_next(struct translator *translator)
{
	char next = *translator->at++;

	switch (next) {
	case '\\':
		return translate_escape(translator);
	case '[':
		return translate_bracket(translator);
	case '{':
		return translate_counts(translator);
	case '*':
	case '+':
	case '?':
		return put_repeat(translator, next == '+', next == '?' ? 1 : UNBOUNDED);
	case '^':
	case '$':
		put_operand(translator, OPERAND_NONE, next == '^' ? "\\A" : "\\z");
		return 0;
	case '|':
		buffer_append(translator->out, "", 1);
		translator->operand = OPERAND_NONE;
		return 0;
	case '.':
		put_operand(translator, OPERAND_CHARACTER, ".");
		return 0;
	case '(':
		VECTOR_PUSH(translator->open_groups, translator->out->size);
		put_operand(translator, OPERAND_NONE, OPEN_GROUP);
		return 0;
	default:
		break;
	}
	if (next == ')' && translator->open_groups.count) {
		close_group(translator);
	} else {
		put_operand(translator, OPERAND_CHARACTER, "");
		put_literal(translator, next);
	}
	return 0;
}

int pattern_translate(const char *text, struct buffer *out, struct error *error)
{
	struct translator translator = {text, text, out, .error = error};
	int status = 0;

	while (status == 0 && *translator.at)
		status = translate_next(&translator);
	if (status == 0 && translator.open_groups.count)
		status = refuse(&translator, "a ( is not closed");
	if (status == 0)
		join_branches(&translator, 0);
	free(translator.open_groups.items);
	return status;
}

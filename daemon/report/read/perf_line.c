#include "report/read/perf_line.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_COMM 15
#define MAX_DIGITS 18
/* The columns in which perf aligns numbers to the right, each with the blank before it. */
#define ID_WIDTH 6
#define PERIOD_WIDTH 11
#define ADDRESS_WIDTH 17

struct word {
	const char *text;
	size_t length;
	size_t width; /* With the blanks before it. */
};

static const char *end_of(struct word word)
{
	return word.text + word.length;
}

static struct word word_after(const char *at)
{
	const char *text = skip_blanks(at);
	size_t length = strcspn(text, BLANKS);

	return (struct word){text, length, text - at + length};
}

/* The first word of a line has no blank before it, but its width counts one. */
static struct word word_before(const char *line, const char *end)
{
	while (end > line && isblank((unsigned char)end[-1]))
		end--;

	const char *text = end;
	while (text > line && !isblank((unsigned char)text[-1]))
		text--;

	const char *start = text;
	while (start > line && isblank((unsigned char)start[-1]))
		start--;
	return (struct word){text, end - text, end - start + (start == line)};
}

static bool word_is_of(struct word word, const char *characters)
{
	return word.length > 0 && strspn(word.text, characters) >= word.length;
}

static bool is_number(struct word word)
{
	return word_is_of(word, DIGITS) && word.length <= MAX_DIGITS;
}

static bool is_address(struct word word)
{
	return word_is_of(word, HEX_DIGITS) && word.length <= 16;
}

static bool word_matches(struct word word, const char *pattern)
{
	char text[64];

	if (word.length >= sizeof(text))
		return false;
	*(char *)mempcpy(text, word.text, word.length) = '\0';
	return line_matches(text, pattern);
}

/* perf prints -1 for a task that had exited. Returns what follows the id, or NULL. */
static const char *take_id(const char *text, uint32_t *ret)
{
	size_t digits = strspn(text, DIGITS);

	*ret = 0;
	if (text_starts_with(text, "-1") || text_starts_with(text, "-01"))
		return text + 1 + strspn(text + 1, DIGITS);
	if (digits == 0 || digits > 10)
		return NULL;
	*ret = strtoull(text, NULL, 10);
	return text + digits;
}

/* Parses "TID" or "PID/TID". Returns how many ids the word holds. */
static int parse_ids(struct word word, uint32_t *pid, uint32_t *tid)
{
	const char *at = word.length ? take_id(word.text, pid) : NULL;

	if (!at)
		return 0;
	*tid = *pid;
	if (at == end_of(word))
		return 1;
	return *at == '/' && take_id(at + 1, tid) == end_of(word) ? 2 : 0;
}

static bool parse_cpu(struct word word, uint32_t *label)
{
	uint32_t cpu;

	if (word.length < 3 || *word.text != '[' || end_of(word)[-1] != ']' ||
	    take_id(word.text + 1, &cpu) != end_of(word) - 1)
		return false;
	*label = word.text[1] == '-' ? 0 : cpu + 1;
	return true;
}

/* Returns the number of decimals, or 0 if the word is no time. */
static size_t parse_time(struct word word, int64_t *ret)
{
	size_t digits = strspn(word.text, DIGITS);

	if (digits == 0 || digits > 10 || word.text[digits] != '.')
		return 0;

	const char *fraction = word.text + digits + 1;
	size_t decimals = strspn(fraction, DIGITS);
	int64_t seconds = strtoll(word.text, NULL, 10);
	if (decimals == 0 || decimals > 9 || fraction[decimals] != ':' ||
	    fraction + decimals + 1 != end_of(word) || seconds >= INT64_MAX / SECOND / 2)
		return 0;

	int64_t nanoseconds = strtoll(fraction, NULL, 10);
	for (size_t i = decimals; i < 9; i++)
		nanoseconds *= 10;
	*ret = MAX(seconds * SECOND + nanoseconds, 1);
	return decimals;
}

/* "4K" and the like are page sizes. "a+0x1/b+0x2/P/-/-/0" is a branch. */
static bool starts_trailer(struct word word)
{
	if (STARTS_WITH_ANY(word.text, "ABI:", "ilen:", "insn:", "IPC:", "=>", "N/A"))
		return true;
	if (word.length > 1 && strspn(word.text, DIGITS) == word.length - 1)
		return strchr("KMG", end_of(word)[-1]);
	for (const char *at = word.text; at + 4 < end_of(word); at++)
		if (at[0] == '/' && strchr("PM-", at[1]) && at[2] == '/' && strchr("XN-", at[3]))
			return true;
	return false;
}

static bool is_event(struct word word)
{
	return word.length > 1 && isalpha((unsigned char)*word.text) && end_of(word)[-1] == ':' &&
	       !starts_trailer(word);
}

static bool is_period(const char *line, struct word word, enum perf_anchor anchor)
{
	struct word before = word_before(line, word.text);
	uint32_t pid, tid;
	int ids = parse_ids(before, &pid, &tid);

	if (!is_number(word))
		return false;
	if (word.width >= PERIOD_WIDTH)
		return true;
	/* After a name such as "worker 1/4" or "pool [2]", the number is the thread's id. */
	if (ids == 2 || parse_cpu(before, &pid))
		return word.width < ID_WIDTH || end_of(before) - skip_blanks(line) > MAX_COMM;
	return anchor == ANCHOR_EVENT && ids == 1 && before.width >= ID_WIDTH;
}

/* The fields before `end`, from right to left. What remains is the name. */
static bool parse_leftwards(const char *line, const char *end, enum perf_anchor anchor,
                            bool lacks_ids, struct perf_header *header)
{
	uint32_t *labels = header->labels.value;
	struct word word = word_before(line, end);
	uint32_t pid, tid;

	if (anchor != ANCHOR_TIME && is_period(line, word, anchor)) {
		header->period = strtod(word.text, NULL);
		word = word_before(line, word.text);
	}

	struct word before = word_before(line, word.text);
	if (word_is_of(word, DIGITS ":.") && word_matches(before, "[0-9][0-9][0-9][0-9]-*-*")) {
		word = word_before(line, before.text);
		before = word_before(line, word.text);
	}
	if (word_is_of(word, "KUHGgMESp") && before.length > 0 &&
	    (text_starts_with(end_of(word), "   ") || parse_ids(before, &pid, &tid) ||
	     parse_cpu(before, &pid)))
		word = before;
	if (parse_cpu(word, &labels[LABEL_CPU]))
		word = word_before(line, word.text);
	header->ids = parse_ids(word, &pid, &tid);
	if (header->ids == 1 && word.width < ID_WIDTH && (lacks_ids || anchor == ANCHOR_NONE))
		header->ids = 0;
	if (header->ids) {
		labels[LABEL_PID] = pid;
		labels[LABEL_TID] = tid;
		word = word_before(line, word.text);
	}

	const char *comm = word.length ? skip_blanks(line) : word.text;
	header->comm = (struct slice){comm, end_of(word) - comm};
	/* Ember writes longer names than a thread can have. */
	return header->comm.length <= MAX_COMM || header->ids == 2 ||
	       (header->ids && anchor == ANCHOR_TIME);
}

/* Returns the parenthesis that closes the one at `open`, or the end of the text. */
static const char *find_closing(const char *open)
{
	int depth = 0;

	for (; *open; open++) {
		depth += (*open == '(') - (*open == ')');
		if (depth == 0)
			break;
	}
	return open;
}

static bool starts_module(const char *text)
{
	return text[0] == '(' && (text[1] == '/' || text[1] == '[');
}

/* From an address to the end of its module, or to the next field. */
static struct slice frame_at(struct word address)
{
	struct word last = address;

	for (struct word word; (word = word_after(end_of(last))).length; last = word) {
		if (word.width > word.length + 1 || *end_of(last) == '\t' || starts_trailer(word) ||
		    (is_address(word) && word.width >= ADDRESS_WIDTH))
			break;
		if (starts_module(word.text)) {
			const char *close = find_closing(word.text);
			return (struct slice){address.text, close + !!*close - address.text};
		}
	}
	return (struct slice){address.text, end_of(last) - address.text};
}

/*
 * The sampled instruction's address follows any data address, weight and tracepoint text. Those
 * columns have the same width, so it is known by the one extra blank before it.
 */
static struct slice find_sampled_frame(const char *line, const char *rest)
{
	bool is_aligned = strstr(line, "  ");
	struct slice found = {""};
	bool is_named = false;

	for (struct word word = word_after(rest); word.length; word = word_after(end_of(word))) {
		const char *start = end_of(word) - word.width;
		if (text_starts_with(word.text, "=>"))
			break;
		if (!is_address(word) ||
		    (is_aligned ? word.width < (size_t)ADDRESS_WIDTH + (start == rest)
		                : start != rest && start[-1] != ')'))
			continue;
		struct slice frame = frame_at(word);
		bool has_name = frame.length > word.length && end_of(word)[1] != '|';
		if (has_name || !is_named)
			found = has_name ? frame : (struct slice){word.text, word.length};
		is_named |= has_name;
		word = (struct word){frame.text, frame.length};
	}
	return found;
}

/* A name may hold something like a time, but hardly one with perf's six or nine decimals. */
static bool parse_around_time(const char *line, bool lacks_ids, struct perf_header *header)
{
	struct word time = {0};

	for (struct word word = word_after(line); word.length; word = word_after(end_of(word))) {
		int64_t value;
		size_t decimals = parse_time(word, &value);
		if (decimals >= 6 || (decimals && !time.text)) {
			time = word;
			header->time = value;
		}
		if (decimals >= 6)
			break;
	}
	if (!time.text || !parse_leftwards(line, time.text, ANCHOR_TIME, lacks_ids, header))
		return false;
	header->rest = end_of(time);

	struct word word = word_after(header->rest);
	struct word next = word_after(end_of(word));
	if (is_number(word) && (is_event(next) || (word.width < ADDRESS_WIDTH &&
	                                           (word.width >= PERIOD_WIDTH || !next.length ||
	                                            is_address(next))))) {
		header->period = strtod(word.text, NULL);
		header->rest = end_of(word);
		word = next;
	}
	if (is_event(word)) {
		header->event = (struct slice){word.text, word.length - 1};
		header->rest = end_of(word);
	}
	return true;
}

/* In "tmux: server 812 cycles:" the event is the word that follows a number. */
static bool parse_around_event(const char *line, bool lacks_ids, struct perf_header *ret)
{
	size_t words = 0;

	for (struct word word = word_after(line); word.length && words++ < 2 * MAX_COMM;
	     word = word_after(end_of(word))) {
		struct perf_header header = {.event = {word.text, word.length - 1},
		                             .rest = end_of(word)};
		if (!is_event(word) ||
		    !parse_leftwards(line, word.text, ANCHOR_EVENT, lacks_ids, &header))
			continue;
		*ret = header;
		if (header.ids || header.period > 0 || memchr(word.text, ':', word.length - 1))
			break;
	}
	return ret->rest;
}

static bool parse_by_columns(const char *line, struct perf_header *header)
{
	struct word word = word_after(line);

	while (word.length && !(is_address(word) && word.width >= ADDRESS_WIDTH))
		word = word_after(end_of(word));
	header->rest = end_of(word) - word.width;
	return header->rest > line &&
	       parse_leftwards(line, header->rest, ANCHOR_NONE, false, header);
}

bool perf_parse_header(const char *line, enum perf_anchor anchor, bool lacks_ids,
                       struct perf_header *ret)
{
	*ret = (struct perf_header){.event = {""}};
	if (anchor == ANCHOR_TIME    ? !parse_around_time(line, lacks_ids, ret)
	    : anchor == ANCHOR_EVENT ? !parse_around_event(line, lacks_ids, ret)
	                             : !parse_by_columns(line, ret))
		return false;
	ret->frame = find_sampled_frame(line, ret->rest);
	return true;
}

/* Takes " (module)" off the end. The module may hold brackets itself: "(/bin/a (deleted))". */
static struct slice take_module(struct slice *symbol)
{
	const char *text = symbol->text;
	size_t end = symbol->length;
	int depth = 0;

	for (size_t at = end; at-- > 0 && text[end - 1] == ')';) {
		depth += (text[at] == ')') - (text[at] == '(');
		if (depth > 0)
			continue;
		if (at > 0 && !isblank((unsigned char)text[at - 1]))
			break;
		for (symbol->length = at;
		     symbol->length > 0 && isblank((unsigned char)text[symbol->length - 1]);)
			symbol->length--;
		return (struct slice){text + at + 1, end - at - 2};
	}
	return (struct slice){""};
}

static struct slice take_offset(struct slice *symbol)
{
	const char *end = symbol->text + symbol->length;
	const char *plus = memrchr(symbol->text, '+', symbol->length);

	if (!plus || !text_starts_with(plus, "+0x") ||
	    plus + 3 + strspn(plus + 3, HEX_DIGITS) != end)
		return (struct slice){""};
	symbol->length = plus - symbol->text;
	return (struct slice){plus, end - plus};
}

bool perf_parse_frame(struct slice text, struct perf_frame *ret)
{
	const char *end = text.text + text.length;
	struct word address = word_after(text.text);

	if (!is_address(address) || end_of(address) > end)
		return false;

	const char *symbol = MIN(skip_blanks(end_of(address)), end);
	ret->address = strtoull(address.text, NULL, 16);
	ret->symbol = (struct slice){symbol, end - symbol};
	ret->module = take_module(&ret->symbol);
	ret->offset = take_offset(&ret->symbol);
	return true;
}

bool perf_is_surely_frame(const char *line)
{
	struct perf_frame frame;

	if (!perf_parse_frame((struct slice){line, strlen(line)}, &frame))
		return false;
	return (*line == '\t' && word_after(line).width == ADDRESS_WIDTH) ||
	       (frame.module.length > 0 && starts_module(frame.module.text - 1));
}

bool perf_is_trailer(const char *line)
{
	struct word word = word_after(line);

	/* A physical address, which unlike a frame has no tab before it. */
	if (*line == ' ' && is_address(word) && word.width == ADDRESS_WIDTH - 1) {
		word = word_after(end_of(word));
		return !word.length || starts_trailer(word);
	}
	return starts_trailer(word) || word_matches(word, "|[0-9]*");
}

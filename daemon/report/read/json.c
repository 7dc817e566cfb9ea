#include "report/read/json.h"

#include "base/text.h"
#include "report/read/readers.h"

/* The parsed form takes up to twenty times as much. */
#define MAX_JSON_SIZE (200 * MIB)
#define WHITE_SPACE " \t\r\n"
#define IN_SPEEDSCOPE "open it in speedscope, and export that"
#define IS_TRACE "is a trace in Chrome's format: " IN_SPEEDSCOPE

/* Each format is recognised by two of its top-level keys. */
static const struct {
	const char *keys[2];
	json_reader *read;
	const char *diagnosis;
} json_formats[] = {
	{{"shared", "profiles"}, read_speedscope},
	{{"nodes", "startTime"}, read_cpuprofile},
	{{"head", "startTime"}, NULL, "is a CPU profile of an old V8: " IN_SPEEDSCOPE},
	{{"head", "head"}, read_heapprofile},
	{{"traceEvents", "traceEvents"}, NULL, IS_TRACE},
	{{"meta", "threads"}, NULL, "is a profile of Firefox or samply: " IN_SPEEDSCOPE},
	{{"code", "ticks"}, NULL, "is V8's processed log: " IN_SPEEDSCOPE},
	{{"mode", "frames"}, NULL, "is stackprof's data: " IN_SPEEDSCOPE},
	{{"snapshot", "edges"},
         NULL,
         "is a heap snapshot of V8, which holds objects but no profile: "
         "record with node --heap-prof"},
	{{"type", "data"}, NULL, "is bpftrace's JSON: run it without -f json"},
	{{"stacks", "quality"},
         NULL,
         "is JSON that Ember only writes: save the profile as an .ember file"},
};

const char *json_text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

bool json_to_amount(const json_t *value, double *ret)
{
	*ret = json_number_value(value);
	return json_is_number(value) && *ret >= 0 && *ret < LARGEST_JSON_NUMBER;
}

int json_damaged(const struct input *input, const char *fault, struct error *error)
{
	return input_fail(input, error, "is damaged (%s): record or export it again", fault);
}

/* A bracket is not enough: "[lost] 5" and "{lambda()#1} 2" are folded text. */
bool is_json(const struct input *input)
{
	const char *first = input->head.count > 0 ? skip_blanks(input->head.items[0]) : "";

	if (*first != '{' && *first != '[')
		return false;

	const char *second = skip_blanks(first + 1);
	if (!*second && input->head.count > 1)
		second = skip_blanks(input->head.items[1]);
	return *second == '"' || (*first == '[' && *second == '{') || *second == *first + 2;
}

int read_json(struct input *input, struct profile *profile, struct error *error)
{
	json_error_t fault;

	TRY(input_read_all(input, MAX_JSON_SIZE, error));

	const char *text = buffer_text(&input->bytes);
	size_t start = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	json_auto_t *file = json_loadb(
		text + start, input->bytes.size - start,
		JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault);
	if (!file)
		return fail(error, -EBADMSG,
		            "%s:%d: the JSON is damaged or cut short at column %d: copy or save it "
		            "again",
		            input->name, fault.line, fault.column);

	const char *rest = text + start + fault.position;
	for (size_t i = 0; i < ARRAY_LENGTH(json_formats); i++) {
		if (!json_object_get(file, json_formats[i].keys[0]) ||
		    !json_object_get(file, json_formats[i].keys[1]))
			continue;
		if (!json_formats[i].read)
			return input_fail(input, error, "%s", json_formats[i].diagnosis);
		if (rest[strspn(rest, WHITE_SPACE)])
			return input_fail(input, error,
			                  "has more text after its JSON: give each profile as a "
			                  "file of its own");
		return json_formats[i].read(input, file, profile, error);
	}
	if (json_object_get(json_array_get(file, 0), "ph"))
		return input_fail(input, error, IS_TRACE);
	return input_fail(input, error, "is JSON, but of no known profile: " KNOWN_FORMATS);
}

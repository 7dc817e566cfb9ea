#include "profile/label_selector.h"

#include "base/memory.h"
#include "base/text.h"

#define MOST_WANTED 32
#define TRACEPARENT_LENGTH 55

static int read_id(const char *text, size_t length, uint8_t *ret, size_t size, struct error *error)
{
	if (strspn(text, "0-") < length && trace_id_parse(cursor_over(text, length), ret, size))
		return 0;
	return fail(error, -EINVAL, "'%.100s' is not an id: give up to %zu hex digits, not all 0",
	            text, 2 * size);
}

static int read_trace(const struct option_spec *spec, const char *text, void *field,
                      struct error *error)
{
	struct trace_ids *ids = &((struct label_selector *)field)->ids;
	size_t length = strlen(text);

	/* A whole traceparent header, as logs have it. */
	if (length == TRACEPARENT_LENGTH && text[2] == '-') {
		text += strlen("00-");
		length = 2 * sizeof(ids->trace);
	}
	return read_id(text, length, ids->trace, sizeof(ids->trace), error);
}

static int read_label(const struct option_spec *spec, const char *text, void *field,
                      struct error *error)
{
	struct label_selector *selector = field;
	AUTO_FREE char *key = copy_text(text);
	char *value = strchr(key, '=');

	if (!value || value == key)
		return fail(error, -EINVAL, "'%.100s' is not a label: write it like tenant=a",
		            text);
	*value++ = '\0';
	if (text_equal(key, TRACE_ID_KEY))
		return read_trace(spec, value, field, error);
	if (text_equal(key, SPAN_ID_KEY))
		return read_id(value, strlen(value), selector->ids.span, sizeof(selector->ids.span),
		               error);
	if (key_value_list_find(&selector->wanted, key))
		return fail(error, -EINVAL,
		            "a sample has one value for '%.100s': give it once, or use --by "
		            "label:KEY",
		            key);
	if (selector->wanted.count == MOST_WANTED)
		return fail(error, -EINVAL, "there are too many labels: give at most %d",
		            MOST_WANTED);
	VECTOR_PUSH(selector->wanted, (struct key_value){copy_text(key), copy_text(value)});
	return 0;
}

static void release(void *field)
{
	struct label_selector *selector = field;

	key_value_list_deinit(&selector->wanted);
	*selector = (struct label_selector){0};
}

const struct option_type option_label = {read_label, release, .adds = true};
const struct option_type option_trace = {read_trace, release};

static bool admits(const uint8_t *wanted, const uint8_t *id, size_t size)
{
	return memcmp(wanted, id, size) == 0 || memcmp(wanted, &(struct trace_ids){0}, size) == 0;
}

bool label_selector_admits_ids(const struct label_selector *selector, const struct trace_ids *ids)
{
	return admits(selector->ids.trace, ids->trace, sizeof(ids->trace)) &&
	       admits(selector->ids.span, ids->span, sizeof(ids->span));
}

bool label_selector_matches(const struct label_selector *selector, const char *custom,
                            const char *attributes)
{
	for (size_t i = 0; i < selector->wanted.count; i++) {
		const struct key_value *wanted = &selector->wanted.items[i];
		AUTO_FREE char *value = key_values_find(custom, wanted->key)
		                                ?: key_values_find(attributes, wanted->key);
		if (!text_equal(value ?: "", wanted->value))
			return false;
	}
	if (!trace_ids_are_set(&selector->ids))
		return true;
	struct trace_ids ids = trace_ids_in(attributes);
	return label_selector_admits_ids(selector, &ids);
}

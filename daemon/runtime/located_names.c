#include "runtime/located_names.h"

#include <stdarg.h>

#include "base/text.h"
#include "runtime/located.h"
#include "runtime/snapshot.h"

bool located_check(const struct token_source *source, const struct frame_token *token,
                   int (*locate)(__u64 address), struct located_function *ret)
{
	AUTO_WALK struct walk_state *walk =
		walk_begin(source->layout, source->bias, &source->memory);

	walk->evidence = source->evidence ? source->evidence[0] : 0;
	bool is_found = locate(token->address);
	*ret = walk->located;
	return is_found && (uint32_t)ret->fingerprint == token->fingerprint;
}

bool located_summarise(const struct token_source *source, const struct frame_token *token,
                       int (*locate)(__u64 address), struct buffer *summary)
{
	struct located_function located;

	if (!located_check(source, token, locate, &located))
		return false;
	for (struct excerpt *each = located.texts; each < located.texts + TEXT_COUNT; each++) {
		char text[LONGEST_LOCATED_TEXT + 1] = "";
		if (each->size && !memory_read(&source->memory, each->address, text, each->size))
			return false;
		buffer_append(summary, text, strlen(text) + 1);
	}
	/* A live process may have freed the strings meanwhile, so check again. */
	return !source->memory.id || located_check(source, token, locate, &located);
}

void describe_function(struct code_description *ret, const char *file, uint32_t line,
                       const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(ret->name, sizeof(ret->name), format, arguments);
	va_end(arguments);
	size_t length = strlen(ret->name);
	if (*file)
		snprintf(ret->name + length, sizeof(ret->name) - length, " (%s)",
		         text_basename(file));
	snprintf(ret->file, sizeof(ret->file), "%s", *file ? file : BUILT_IN_FILE);
	ret->line = *file ? line : 0;
}

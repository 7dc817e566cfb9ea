#include "output/hints.h"

#include "profile/row_labels.h"
#include "profile/trace_ids.h"

#define NOTABLE_SHARE 0.2

/* Detects Rust: its closures and async functions have these names, and its threads start in one. */
static bool names_rust_closure(const char *name)
{
	return strstr(name, "::{{closure}}") || strstr(name, "::{closure#");
}

static bool is_largely_rust(const struct profile *profile)
{
	AUTO_FREE bool *is_rust = allocate(profile->strings.count, sizeof(bool));
	bool has_any = false;
	double total = 0, in_rust = 0;

	for (uint32_t id = 1; id < profile->strings.count; id++)
		has_any |= is_rust[id] = names_rust_closure(profile_string(profile, id));
	for (size_t i = 0; has_any && i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		struct stack stack = profile_stack(profile, row->stack);
		for (; stack.depth; stack.depth--) {
			const struct frame *frame =
				profile_frame(profile, stack.frames[stack.depth - 1]);
			if (frame->kind == FRAME_NATIVE && is_rust[frame->name])
				break;
		}
		total += row->weight;
		in_rust += stack.depth ? row->weight : 0;
	}
	return in_rust > NOTABLE_SHARE * total;
}

static bool has_label(const struct profile *profile, const char *key)
{
	for (size_t i = 0; i < profile->rows.count; i++) {
		AUTO_FREE char *value = row_label(profile, &profile->rows.items[i], key);
		if (value)
			return true;
	}
	return false;
}

void say_hints(const struct invocation *call, const struct output_options *options,
               const struct profile *profile)
{
	if (!output_needs_lines(options) && !options->format->lossless && !profile->info.foreign &&
	    is_largely_rust(profile))
		say(call,
		    "note: Rust inlines most calls: --inline shows them, if the program was built "
		    "with debug data");
	for (size_t i = 0; i < options->by.count && profile->rows.count; i++) {
		const char *key = options->by.keys[i].custom;
		if (*key && !has_label(profile, key))
			say(call, "note: no sample has the label '%s'%s", key,
			    is_trace_key(key) || profile->info.foreign
			            ? ""
			            : ": captures have all labels, but the history only those that "
			              "history_labels in [sampling] lists");
	}
}

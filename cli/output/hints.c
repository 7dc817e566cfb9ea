#include "output/hints.h"

#include "profile/row_labels.h"
#include "profile/trace_ids.h"

#define NOTABLE_SHARE 0.2

/* Rust's closures and async functions are named so, and every one of its threads starts in one. */
static bool is_rust_closure(const struct profile *profile, const struct frame *frame)
{
	const char *name = profile_string(profile, frame->name);

	return frame->kind == FRAME_NATIVE &&
	       (strstr(name, "::{{closure}}") || strstr(name, "::{closure#"));
}

static bool is_largely_rust(const struct profile *profile)
{
	AUTO_FREE bool *is_rust = allocate(profile->frames.count, sizeof(bool));
	bool has_any = false;
	double total = 0, in_rust = 0;

	for (uint32_t id = 1; id < profile->frames.count; id++)
		has_any |= is_rust[id] = is_rust_closure(profile, profile_frame(profile, id));
	for (size_t i = 0; has_any && i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		struct stack stack = profile_stack(profile, row->stack);
		while (stack.depth && !is_rust[stack.frames[stack.depth - 1]])
			stack.depth--;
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

#include "debuginfo/enrich.h"

#include "base/clock.h"
#include "base/text.h"
#include "binary/elf/guard.h"
#include "binary/lines/lines.h"
#include "debuginfo/confine.h"
#include "debuginfo/stalled.h"
#include "profile/merge.h"

#define TIME_LIMIT (90 * SECOND)
#define SECONDS_FOR_A_FILE 30
#define MAX_FILES_IN_NOTE 5

/* What one old frame became: `count` new ids, from `first` on. */
struct expansion {
	uint32_t first, count;
};

struct enrichment {
	const struct profile *from;
	const struct places *places;
	bool with_lines;
	struct copier copier;
	struct unresolved unresolved;
	struct expansion *expansions;
	VECTOR(uint32_t) new_frames;
};

struct line_query {
	const struct module_files *files;
	uint64_t *addresses;
	size_t count;
};

static int by_address(const void *left, const void *right, void *profile)
{
	return COMPARE(profile_frame(profile, *(const uint32_t *)left)->address,
	               profile_frame(profile, *(const uint32_t *)right)->address);
}

void profile_add_late_names(struct profile *profile, const struct places *places)
{
	AUTO_UNRESOLVED struct unresolved unresolved = unresolved_gather(profile, false);
	guard_flag faulted = false;
	GUARD_MAPPINGS(&faulted);

	for (uint32_t id = 0; id < unresolved.count; id++) {
		const struct unresolved_module *module = &unresolved.modules[id];
		struct wanted_module wanted = unresolved_wanted(&unresolved, profile, id);
		struct module_files files;
		struct binary_name name;
		if (module->frames.count == 0)
			continue;
		AUTO_FREE char *path = copy_text(wanted.path);
		places_search(places, &wanted, &files);
		size_t count = module_files_identity(&files) ? module->frames.count : 0;
		for (const uint32_t *frame = module->frames.items; count > 0; count--, frame++)
			if (module_files_name(&files, path, unresolved_address(profile, *frame),
			                      &name))
				unresolved_set_name(profile, *frame, name.text);
		module_files_deinit(&files);
	}
}

static void answer_line_query(const void *context, struct buffer *out)
{
	const struct line_query *query = context;

	lines_describe(query->files->dwarf ?: query->files->code, query->files->shared,
	               query->addresses, query->count, out);
}

static void expand(struct enrichment *work, uint32_t old_id, struct frame frame,
                   struct cursor *answer)
{
	struct profile *to = work->copier.to;
	uint64_t places = cursor_below(answer, EMBER_MAX_FRAMES);

	/* If the frame already has a line, its inlined frames are already in the stack. */
	bool is_done = frame.file != 0;
	work->expansions[old_id] = (struct expansion){work->new_frames.count, 0};
	for (uint64_t i = 0; i < MAX(places, 1); i++) {
		if (places > 0) {
			const char *name = cursor_text(answer);
			frame.file = profile_add_string(to, cursor_text(answer));
			frame.line = cursor_varint(answer);
			if (i > 0) {
				frame.name = profile_add_string(to, name);
				frame.kind = FRAME_INLINED;
				frame.gap = GAP_NONE;
			}
		}
		if (i == 0 || !is_done) {
			VECTOR_PUSH(work->new_frames, profile_add_frame(to, &frame));
			work->expansions[old_id].count++;
		}
	}
}

static void enrich_module(struct enrichment *work, uint32_t module_id)
{
	const struct profile *from = work->from;
	struct unresolved_module *pending = &work->unresolved.modules[module_id];
	struct wanted_module wanted = unresolved_wanted(&work->unresolved, from, module_id);
	size_t count = pending->frames.count;
	AUTO_FREE struct frame *frames = allocate(count, sizeof(*frames));
	AUTO_FREE uint64_t *addresses = allocate(count, sizeof(*addresses));
	AUTO_BUFFER struct buffer lines = {0};
	struct module_files files;
	guard_flag faulted = false;
	GUARD_MAPPINGS(&faulted);

	qsort_r(pending->frames.items, count, sizeof(uint32_t), by_address, (void *)from);
	places_search(work->places, &wanted, &files);
	for (size_t i = 0; i < count; i++) {
		struct binary_name name;
		frames[i] = *profile_frame(from, pending->frames.items[i]);
		addresses[i] = frames[i].address;
		frames[i].name = copier_string(&work->copier, frames[i].name);
		frames[i].file = copier_string(&work->copier, frames[i].file);
		frames[i].module = copier_module(&work->copier, module_id);
		if (frame_is_unnamed(&frames[i]) &&
		    module_files_name(&files, wanted.path,
		                      unresolved_address(from, pending->frames.items[i]), &name)) {
			frames[i].name = profile_add_string(work->copier.to, name.text);
			frames[i].gap = GAP_NONE;
		}
	}
	if (work->with_lines && (files.dwarf || files.code))
		run_confined(answer_line_query, &(struct line_query){&files, addresses, count},
		             SECONDS_FOR_A_FILE, &lines);
	module_files_deinit(&files);

	struct cursor answer = cursor_over(lines.data, lines.size);
	for (size_t i = 0; i < count; i++)
		expand(work, pending->frames.items[i], frames[i], &answer);
}

/* Where a stack would grow past the limit, inlined frames are dropped first. */
static uint32_t expand_stack(struct enrichment *work, struct stack stack)
{
	uint32_t frames[EMBER_MAX_FRAMES];
	size_t depth = 0;

	stack.depth = MIN(stack.depth, EMBER_MAX_FRAMES);
	for (size_t i = 0; i < stack.depth; i++) {
		struct expansion expansion = work->expansions[stack.frames[i]];
		size_t room = EMBER_MAX_FRAMES - depth - (stack.depth - i - 1);

		if (expansion.count == 0)
			frames[depth++] = copier_frame(&work->copier, stack.frames[i]);
		for (size_t j = 0; j < MIN(expansion.count, room); j++)
			frames[depth++] = work->new_frames.items[expansion.first + j];
	}
	return profile_add_stack(work->copier.to, frames, depth);
}

static void copy_rows(struct enrichment *work)
{
	for (size_t i = 0; i < work->from->rows.count; i++) {
		struct row row = work->from->rows.items[i];

		if (!work->copier.stacks[row.stack])
			work->copier.stacks[row.stack] =
				expand_stack(work, profile_stack(work->from, row.stack));
		copier_row(&work->copier, row);
	}
}

static void note_stalled(struct profile *profile, const char *path)
{
	profile_format_note(profile,
	                    "the files of %s cannot be read in time: check the file "
	                    "system that holds them, and ask again",
	                    path);
}

static void note_failure(struct profile *profile, const struct places *places, bool ran_out_of_time)
{
	if (ran_out_of_time)
		profile_add_note(profile, "reading debug files took too long, and some were left "
		                          "out: select fewer processes");
	if (places->server && debuginfod_failure(places->server) == -EBUSY) {
		profile_add_note(profile, STILL_FETCHING);
	} else if (places->server && debuginfod_failure(places->server)) {
		profile_format_note(profile, "debuginfod failed (%s): check the server's address",
		                    strerror(-debuginfod_failure(places->server)));
	}
}

struct profile *profile_enrich(const struct profile *profile, const struct places *places,
                               bool with_lines)
{
	struct profile *result = profile_create_like(profile);
	struct enrichment work = {
		profile,
		places,
		with_lines,
		copier_between(result, profile),
		unresolved_gather(profile, with_lines),
		allocate(profile->frames.count, sizeof(*work.expansions)),
	};
	int64_t deadline = monotonic_now() + TIME_LIMIT;
	AUTO_FREE bool *is_stalled = find_stalled_modules(&work.unresolved, profile, places);
	size_t stalled = 0;
	bool ran_out_of_time = false;

	for (uint32_t id = 0; id < work.unresolved.count; id++) {
		if (!work.unresolved.modules[id].frames.count)
			continue;
		if (is_stalled[id] && stalled++ < MAX_FILES_IN_NOTE)
			note_stalled(result, unresolved_wanted(&work.unresolved, profile, id).path);
		else if (monotonic_now() >= deadline)
			ran_out_of_time = true;
		else if (!is_stalled[id])
			enrich_module(&work, id);
	}
	copy_rows(&work);
	for (size_t i = 0; i < profile->totals.count; i++)
		copier_total(&work.copier, profile->totals.items[i]);
	note_failure(result, places, ran_out_of_time);
	copier_deinit(&work.copier);
	unresolved_deinit(&work.unresolved);
	free(work.expansions);
	free(work.new_frames.items);
	return result;
}

void profile_note_missing_lines(struct profile *profile)
{
	enum {
		UNUSED,
		WITHOUT_LINES,
		WITH_LINES
	};
	AUTO_FREE uint8_t *states = allocate(profile->modules.count, 1);
	AUTO_BUFFER struct buffer list = {0};
	size_t missing = 0;

	for (uint32_t id = 1; id < profile->frames.count; id++) {
		const struct frame *frame = profile_frame(profile, id);
		if (frame->kind == FRAME_NATIVE)
			states[frame->module] = MAX(states[frame->module],
			                            frame->file ? WITH_LINES : WITHOUT_LINES);
	}
	for (uint32_t id = 1; id < profile->modules.count; id++) {
		const char *path = profile_string(profile, profile_module(profile, id)->path);

		if (states[id] != WITHOUT_LINES || path[0] != '/' || missing++ >= MAX_FILES_IN_NOTE)
			continue;
		buffer_append(&list, ", ", list.size ? 2 : 0);
		buffer_append(&list, text_basename(path), strlen(text_basename(path)));
	}
	if (missing == 0)
		return;
	profile_format_note(
		profile,
		"no source lines for %s%s: install the debug package, or build with -g and "
		"-Wl,--build-id",
		buffer_text(&list), missing > MAX_FILES_IN_NOTE ? " and others" : "");
}

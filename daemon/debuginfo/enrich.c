#include "debuginfo/enrich.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/binary.h"
#include "binary/guard.h"
#include "binary/lines.h"
#include "debuginfo/confine.h"
#include "profile/merge.h"

#define TIME_LIMIT (90 * SECOND)
#define SECONDS_FOR_A_FILE 30
#define MAX_PIDS_FOR_A_MODULE 32
#define MAX_FILES_IN_NOTE 5

struct module_work {
	VECTOR(uint32_t) frames;
	uint32_t pids[MAX_PIDS_FOR_A_MODULE];
	size_t pid_count;
};

/* What one old frame became: `count` new ids, from `first` on. */
struct expansion {
	uint32_t first, count;
};

struct enrichment {
	const struct profile *from;
	const struct places *places;
	bool with_lines;
	struct copier copier;
	struct module_work *modules;
	struct expansion *expansions;
	VECTOR(uint32_t) new_frames;
};

struct line_query {
	const struct module_files *files;
	uint64_t *addresses;
	size_t count;
};

/* A frame of a file that could not be read holds an offset, not an address, but no build id. */
static bool is_lacking(const struct profile *profile, const struct frame *frame, bool with_lines)
{
	return frame->kind == FRAME_NATIVE && profile_module(profile, frame->module)->build_id &&
	       (frame_is_unnamed(frame) || (with_lines && !frame->file));
}

bool profile_can_be_enriched(const struct profile *profile, bool with_lines)
{
	for (uint32_t id = 1; id < profile->frames.count; id++)
		if (is_lacking(profile, profile_frame(profile, id), with_lines))
			return true;
	return false;
}

static void add_pid(struct module_work *module, uint32_t pid)
{
	for (size_t i = 0; i < module->pid_count; i++)
		if (module->pids[i] == pid)
			return;
	/* Rows come roughly in order of time, and the latest processes may still be alive. */
	module->pid_count = MIN(module->pid_count + 1, MAX_PIDS_FOR_A_MODULE);
	memmove(module->pids + 1, module->pids, (module->pid_count - 1) * sizeof(pid));
	module->pids[0] = pid;
}

/* Only frames that some row uses: a dictionary may hold more. */
static void gather(struct enrichment *work)
{
	const struct profile *from = work->from;
	AUTO_FREE bool *frame_seen = allocate(from->frames.count, sizeof(bool));
	AUTO_FREE uint32_t *last_labels = allocate(from->stacks.count, sizeof(uint32_t));

	for (size_t i = 0; i < from->rows.count; i++) {
		const struct row *row = &from->rows.items[i];
		struct stack stack = profile_stack(from, row->stack);

		if (last_labels[row->stack] == row->labels + 1)
			continue;
		last_labels[row->stack] = row->labels + 1;
		for (size_t depth = 0; depth < stack.depth; depth++) {
			uint32_t id = stack.frames[depth];
			const struct frame *frame = profile_frame(from, id);

			if (!is_lacking(from, frame, work->with_lines))
				continue;
			add_pid(&work->modules[frame->module],
			        profile_labels(from, row->labels)->value[LABEL_PID]);
			if (!frame_seen[id])
				VECTOR_PUSH(work->modules[frame->module].frames, id);
			frame_seen[id] = true;
		}
	}
}

static int by_address(const void *left, const void *right, void *profile)
{
	return COMPARE(profile_frame(profile, *(const uint32_t *)left)->address,
	               profile_frame(profile, *(const uint32_t *)right)->address);
}

static void name_from(struct enrichment *work, const struct elf_file *file, const char *path,
                      struct frame *frames, size_t count)
{
	AUTO(binary_destroy) struct binary *binary = NULL;
	struct debug_search search = {path, -1};
	struct binary_name name;

	if (!file || binary_open(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), &binary) < 0)
		return;
	for (size_t i = 0; i < count; i++) {
		if (!frame_is_unnamed(&frames[i]))
			continue;
		binary_name(binary, &search, (struct elf_addr){frames[i].address}, &name);
		if (name.flaw == FLAW_NONE) {
			frames[i].name = profile_add_string(work->copier.to, name.text);
			frames[i].flaw = FLAW_NONE;
		}
	}
}

static void answer_line_query(const void *context, struct buffer *out)
{
	const struct line_query *query = context;

	lines_describe(query->files->dwarf ?: query->files->code, query->files->shared,
	               query->addresses, query->count, out);
}

static void find_lines(const struct module_files *files, const struct frame *frames, size_t count,
                       struct buffer *ret)
{
	AUTO_FREE uint64_t *addresses = allocate(count, sizeof(*addresses));
	struct line_query query = {files, addresses, count};

	for (size_t i = 0; i < count; i++)
		addresses[i] = frames[i].address;
	if ((files->dwarf || files->code) &&
	    run_confined(answer_line_query, &query, SECONDS_FOR_A_FILE, ret) < 0)
		ret->size = 0;
}

static void expand(struct enrichment *work, uint32_t old_id, struct frame frame,
                   struct cursor *answer)
{
	struct profile *to = work->copier.to;
	uint64_t places = cursor_below(answer, EMBER_MAX_FRAMES);

	/* A frame that had its line already is followed by its inlined frames. */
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
				frame.flaw = FLAW_NONE;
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
	const struct module *module = profile_module(from, module_id);
	struct module_work *pending = &work->modules[module_id];
	struct wanted_module wanted = {profile_string(from, module->path),
	                               profile_string(from, module->build_id), pending->pids,
	                               pending->pid_count};
	size_t count = pending->frames.count;
	AUTO_FREE struct frame *frames = allocate(count, sizeof(*frames));
	AUTO_BUFFER struct buffer lines = {0};
	struct module_files files;
	guard_flag faulted = false;
	GUARD_MAPPINGS(&faulted);

	qsort_r(pending->frames.items, count, sizeof(uint32_t), by_address, (void *)from);
	for (size_t i = 0; i < count; i++) {
		frames[i] = *profile_frame(from, pending->frames.items[i]);
		frames[i].name = copier_string(&work->copier, frames[i].name);
		frames[i].file = copier_string(&work->copier, frames[i].file);
		frames[i].module = copier_module(&work->copier, module_id);
	}
	places_search(work->places, &wanted, &files);
	name_from(work, files.code, wanted.path, frames, count);
	name_from(work, files.dwarf, wanted.path, frames, count);
	if (work->with_lines)
		find_lines(&files, frames, count, &lines);
	module_files_deinit(&files);

	struct cursor answer = cursor_over(lines.data, lines.size);
	for (size_t i = 0; i < count; i++)
		expand(work, pending->frames.items[i], frames[i], &answer);
}

/* Where a stack would grow past the limit, inlined frames give way to real ones. */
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

static void note_trouble(struct profile *profile, const struct places *places, bool ran_out_of_time)
{
	if (ran_out_of_time)
		profile_add_note(profile, "reading debug files took too long, and some were left "
		                          "out: select fewer processes");
	if (places->server && debuginfod_trouble(places->server)) {
		AUTO_FREE char *note =
			format_text("debuginfod failed (%s): check the server's address",
		                    strerror(-debuginfod_trouble(places->server)));
		profile_add_note(profile, note);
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
		allocate(profile->modules.count, sizeof(*work.modules)),
		allocate(profile->frames.count, sizeof(*work.expansions)),
	};
	int64_t deadline = monotonic_now() + TIME_LIMIT;
	bool ran_out_of_time = false;

	gather(&work);
	for (uint32_t id = 0; id < profile->modules.count; id++) {
		if (work.modules[id].frames.count && monotonic_now() < deadline)
			enrich_module(&work, id);
		else if (work.modules[id].frames.count)
			ran_out_of_time = true;
		free(work.modules[id].frames.items);
	}
	copy_rows(&work);
	for (size_t i = 0; i < profile->totals.count; i++)
		copier_total(&work.copier, profile->totals.items[i]);
	note_trouble(result, places, ran_out_of_time);
	copier_deinit(&work.copier);
	free(work.modules);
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
	AUTO_FREE char *note = format_text(
		"no source lines for %s%s: install the debug package, or build with -g and "
		"-Wl,--build-id",
		buffer_text(&list), missing > MAX_FILES_IN_NOTE ? " and others" : "");
	profile_add_note(profile, note);
}

#include "debuginfo/unresolved.h"

#include "base/text.h"

/* Requiring a build id also skips frames of unreadable files, which hold offsets, not addresses. */
static bool is_unresolved(const struct profile *profile, const struct frame *frame, bool with_lines)
{
	return frame->kind == FRAME_NATIVE &&
	       (frame_is_unnamed(frame) || (with_lines && !frame->file)) &&
	       profile_module(profile, frame->module)->build_id;
}

bool profile_can_be_enriched(const struct profile *profile, bool with_lines)
{
	for (uint32_t id = 1; id < profile->frames.count; id++)
		if (is_unresolved(profile, profile_frame(profile, id), with_lines))
			return true;
	return false;
}

static void add_pid(struct unresolved_module *module, uint32_t pid)
{
	for (size_t i = 0; i < module->pid_count; i++)
		if (module->pids[i] == pid)
			return;
	/* Rows come roughly in order of time, and the latest processes may still be alive. */
	module->pid_count = MIN(module->pid_count + 1, MAX_PIDS_FOR_A_MODULE);
	memmove(module->pids + 1, module->pids, (module->pid_count - 1) * sizeof(pid));
	module->pids[0] = pid;
}

struct unresolved unresolved_gather(const struct profile *profile, bool with_lines)
{
	if (!profile_can_be_enriched(profile, with_lines))
		return (struct unresolved){0};

	struct unresolved unresolved = {
		allocate(profile->modules.count, sizeof(*unresolved.modules)),
		profile->modules.count};
	AUTO_FREE bool *is_listed = allocate(profile->frames.count, sizeof(bool));
	AUTO_FREE uint32_t *last_pids = allocate(profile->stacks.count, sizeof(uint32_t));

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		uint32_t pid = profile_labels(profile, row->labels)->value[LABEL_PID];
		if (last_pids[row->stack] == pid + 1)
			continue;
		last_pids[row->stack] = pid + 1;
		struct stack stack = profile_stack(profile, row->stack);
		for (size_t depth = 0; depth < stack.depth; depth++) {
			uint32_t id = stack.frames[depth];
			const struct frame *frame = profile_frame(profile, id);
			if (!is_unresolved(profile, frame, with_lines))
				continue;
			add_pid(&unresolved.modules[frame->module], pid);
			if (!is_listed[id])
				VECTOR_PUSH(unresolved.modules[frame->module].frames, id);
			is_listed[id] = true;
		}
	}
	return unresolved;
}

void unresolved_deinit(struct unresolved *unresolved)
{
	for (size_t id = 0; id < unresolved->count; id++)
		free(unresolved->modules[id].frames.items);
	free(unresolved->modules);
}

struct wanted_module unresolved_wanted(const struct unresolved *unresolved,
                                       const struct profile *profile, uint32_t module)
{
	return (struct wanted_module){
		profile_string(profile, profile_module(profile, module)->path),
		profile_string(profile, profile_module(profile, module)->build_id),
		unresolved->modules[module].pids,
		unresolved->modules[module].pid_count,
	};
}

uint64_t unresolved_address(const struct profile *profile, uint32_t frame)
{
	uint64_t address = profile_frame(profile, frame)->address;

	if (address)
		return address;
	/* A very large profile omits addresses, so take the function's from "libfoo.so+0x1a40". */
	const char *plus =
		strrchr(profile_string(profile, profile_frame(profile, frame)->name), '+');
	return plus && text_starts_with(plus, "+0x") ? strtoull(plus + 1, NULL, 16) : 0;
}

void unresolved_set_name(struct profile *profile, uint32_t frame, const char *name)
{
	struct frame named = *profile_frame(profile, frame);

	if (!*name)
		return;
	named.name = profile_add_string(profile, name);
	named.gap = GAP_NONE;
	profile_set_frame(profile, frame, &named);
}

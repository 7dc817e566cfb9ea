#include "report/read/foreign.h"

#include "base/clock.h"
#include "base/text.h"
#include "report/read/input.h"

static const struct {
	const char *name;
	enum gap_reason gap;
} markers[] = {
	{"[truncated]", GAP_CUT_UNSTATED},
	{"[Missed User Stack]", GAP_CUT_UNSTATED},
	{"[Missed Kernel Stack]", GAP_CUT_UNSTATED},
	{"[lost]", GAP_LOST_UNSTATED},
	{"[over budget]", GAP_OVER_BUDGET},
	{"[exec]", GAP_IN_EXEC},
	{"[exit]", GAP_IN_EXIT},
	{"[other]", GAP_NONE},
	{"-", GAP_NONE},
	{"--", GAP_NONE},
};

static bool is_address(const char *text)
{
	return text_starts_with(text, "0x") && consists_of(text + 2, HEX_DIGITS);
}

/* "qualname (file.py)", with or without a line. */
static bool is_python(const char *name)
{
	return text_ends_with(name, ")") && strstr(name, " (") &&
	       (strstr(name, ".py)") || strstr(name, ".py:"));
}

static enum frame_kind kind_of_module(const char *path, uint64_t address)
{
	if (text_equal(path, "[python]"))
		return FRAME_INTERPRETED;
	if (text_starts_with(path, "[kernel") || text_starts_with(text_basename(path), "vmlinux") ||
	    text_ends_with(path, ".ko") || strstr(path, ".ko."))
		return FRAME_KERNEL;
	if ((strstr(path, "/perf-") && text_ends_with(path, ".map")) || strstr(path, "/jitted-") ||
	    text_starts_with(path, "[jit") || text_starts_with(path, "[JIT]"))
		return FRAME_JIT;
	/* Ember gives a kernel module, such as "[ext4]", no addresses. "[vdso]" has them. */
	return *path == '[' && address == 0 ? FRAME_KERNEL : FRAME_NATIVE;
}

/* "libfoo.so+0x1a40" is our spelling, and "[libfoo.so]" that of stackcollapse-perf.pl. */
static char *library_of_unnamed(const char *name)
{
	const char *plus = strrchr(name, '+');

	if (plus && plus > name && is_address(plus + 1))
		return format_text("%.*s", (int)(plus - name), name);
	if (*name == '[' && text_ends_with(name, "]") && strstr(name, ".so"))
		return format_text("%.*s", (int)strlen(name) - 2, name + 1);
	return NULL;
}

uint32_t foreign_add_frame(struct profile *profile, struct frame frame)
{
	const char *name = profile_string(profile, frame.name);
	AUTO_FREE char *library = library_of_unnamed(name);

	if (frame.kind == FRAME_NATIVE)
		frame.kind = kind_of_module(
			profile_string(profile, profile_module(profile, frame.module)->path),
			frame.address);
	if ((frame.kind == FRAME_NATIVE || frame.kind == FRAME_JIT) && is_python(name))
		frame.kind = FRAME_INTERPRETED;
	if (frame.kind == FRAME_KERNEL)
		frame.address = 0;
	if (library || !*name || is_address(name) || text_equal(name, "[unknown]"))
		frame.gap = GAP_UNNAMED_UNSTATED;
	for (size_t i = 0; i < ARRAY_LENGTH(markers); i++)
		if (text_equal(name, markers[i].name))
			frame = (struct frame){
				.name = frame.name, .kind = FRAME_MARKER, .gap = markers[i].gap};
	if (*name == '[' && text_ends_with(name, MISSING_FRAMES_ENDING))
		frame = (struct frame){
			.name = frame.name, .kind = FRAME_MARKER, .gap = GAP_RUNTIME_UNSTATED};
	if (frame.kind == FRAME_JIT && text_equal(name, "Interpreter"))
		frame.gap = GAP_JIT_INTERPRETER;
	if (!*name)
		frame.name = profile_add_string(profile, "[unknown]");
	if (library && !frame.module)
		frame.module = profile_add_module(profile, library, NULL);
	return profile_add_frame(profile, &frame);
}

void foreign_mark_kernel(struct profile *profile, uint32_t *id)
{
	struct frame frame = *profile_frame(profile, *id);

	if (frame.kind != FRAME_NATIVE)
		return;
	frame.kind = FRAME_KERNEL;
	*id = foreign_add_frame(profile, frame);
}

uint32_t foreign_add_stack(struct profile *profile, const struct frame_list *frames)
{
	uint32_t kept[2 + EMBER_MAX_FRAMES];

	if (frames->count <= MAX_FOREIGN_FRAMES)
		return profile_add_stack(profile, frames->items, frames->count);
	kept[0] = frames->items[0];
	kept[1] = profile_add_marker(profile, GAP_TOO_MANY_FRAMES);
	memcpy(kept + 2, frames->items + frames->count - EMBER_MAX_FRAMES,
	       EMBER_MAX_FRAMES * sizeof(*kept));
	return profile_add_stack(profile, kept, ARRAY_LENGTH(kept));
}

/* Other tools' "comm" is the thread's name. They give no process name, so it serves as both. */
void foreign_name_thread(struct profile *profile, struct labels *labels, const char *name,
                         size_t length)
{
	labels->value[LABEL_COMM] = labels->value[LABEL_THREAD] =
		profile_add_text(profile, name, length);
}

double foreign_set_unit(struct profile_info *info, const char *name)
{
	static const struct {
		const char *name;
		enum weight_unit unit;
		double scale;
	} units[] = {
		{"nanoseconds", WEIGHT_NANOSECONDS, 1},
		{"microseconds", WEIGHT_NANOSECONDS, MICROSECOND},
		{"milliseconds", WEIGHT_NANOSECONDS, MILLISECOND},
		{"seconds", WEIGHT_NANOSECONDS, SECOND},
		{"bytes", WEIGHT_BYTES, 1},
		{"kilobytes", WEIGHT_BYTES, KIB},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
		if (text_equal(name, units[i].name)) {
			info->unit = units[i].unit;
			return units[i].scale;
		}
	}
	return 1;
}

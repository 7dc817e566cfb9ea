#include "analysis/findings.h"

#include <math.h>
#include <string.h>

#include "analysis/remedies.h"
#include "base/text.h"
#include "profile/quality.h"

#define MAX_FINDINGS 200

/* A finding is attributed to a file, or for generated or unknown code to the process. */
struct culprit {
	uint32_t gap;
	uint32_t module;
	uint32_t comm;
	uint32_t advice; /* Set in place of `gap`: an index into the advisor's advice, plus one. */
	/* The marker frame's name, where it tells which runtime's frames are missing. */
	uint32_t marker;
	uint32_t runtime; /* Processes with the same name may have different runtimes. */
};

struct finding {
	struct culprit culprit;
	double samples;
	/* The last row counted, plus one, so that a sample with many such frames counts once. */
	size_t last_row;
	uint32_t example; /* The label set of a process that it happened in. */
};

struct survey {
	const struct profile *profile;
	const struct advisor *advisor;
	struct intern culprits;
	VECTOR(struct finding) findings;
};

/* `example` is a label set. */
static struct finding *finding_of(struct survey *survey, struct culprit culprit, uint32_t example)
{
	uint32_t id = intern_add(&survey->culprits, &culprit, sizeof(culprit));

	if (id == survey->findings.count)
		VECTOR_PUSH(survey->findings, (struct finding){culprit, .example = example});
	return &survey->findings.items[id];
}

static void blame(struct survey *survey, size_t row_index, struct culprit culprit)
{
	const struct row *row = &survey->profile->rows.items[row_index];
	struct finding *finding = finding_of(survey, culprit, row->labels);

	if (finding->last_row != row_index + 1)
		finding->samples += row->count;
	finding->last_row = row_index + 1;
}

/*
 * Adds the row to the finding of each piece of advice in its LABEL_ADVICE that explains `gap`, or
 * with GAP_NONE of each that needs no gap reason. Returns whether there was any.
 */
static bool advise(struct survey *survey, size_t row_index, enum gap_reason gap)
{
	const struct profile *profile = survey->profile;
	const struct labels *labels =
		profile_labels(profile, profile->rows.items[row_index].labels);
	bool is_given = false;

	for (uint32_t i = 0; i < survey->advisor->count; i++) {
		const struct advice *spec = &survey->advisor->advice[i];
		if (!(labels->value[LABEL_ADVICE] & spec->bit) ||
		    (gap ? spec->explains != gap : spec->needs_gap))
			continue;
		blame(survey, row_index,
		      (struct culprit){.comm = labels->value[LABEL_COMM], .advice = i + 1});
		is_given = true;
	}
	return is_given;
}

/* The first frame at or after `from` that is not a marker: where unwinding stopped. */
static const struct frame *outermost_code(const struct profile *profile, struct stack stack,
                                          size_t from)
{
	while (from + 1 < stack.depth &&
	       profile_frame(profile, stack.frames[from])->kind == FRAME_MARKER)
		from++;
	return profile_frame(profile, stack.frames[from]);
}

static void survey_row(struct survey *survey, size_t row_index)
{
	const struct profile *profile = survey->profile;
	const struct row *row = &profile->rows.items[row_index];
	const struct labels *labels = profile_labels(profile, row->labels);
	struct stack stack = profile_stack(profile, row->stack);

	advise(survey, row_index, GAP_NONE);
	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		struct culprit culprit = {frame->gap};
		enum gap_class class = gap_class(frame->gap);
		if (class == GAP_CLASS_NONE || class == GAP_CLASS_NO_USER_STACK ||
		    (frame->gap == GAP_JIT_INTERPRETER &&
		     frame != stack_missing_frames(profile, stack)) ||
		    advise(survey, row_index, frame->gap))
			continue;
		if (class == GAP_CLASS_MISSING && frame->kind == FRAME_MARKER)
			culprit.marker = frame->name;
		if (class == GAP_CLASS_CUT)
			frame = outermost_code(profile, stack, i);
		if (frame->module && (frame->kind == FRAME_NATIVE ||
		                      (frame->kind == FRAME_KERNEL && class != GAP_CLASS_CUT))) {
			culprit.module = frame->module;
		} else {
			culprit.comm = labels->value[LABEL_COMM];
			culprit.runtime = advice_runtime(labels->value[LABEL_ADVICE]);
		}
		blame(survey, row_index, culprit);
	}
}

static int by_samples(const void *left, const void *right)
{
	return COMPARE(((const struct finding *)right)->samples,
	               ((const struct finding *)left)->samples);
}

static char *with_debug_file(const char *fix, const char *build_id)
{
	size_t length = strlen(build_id);

	if (length < 4 || strspn(build_id, "0123456789abcdef") != length)
		return copy_text(fix);
	return format_text("%s The file that is needed is /usr/lib/debug/.build-id/%.2s/%s.debug",
	                   fix, build_id, build_id + 2);
}

static char *describe_fix(enum gap_reason gap, const char *build_id)
{
	if (gap != GAP_NO_SYMBOL && gap != GAP_DEBUG_FILE_MISMATCH)
		return copy_text(gap_remedy(gap).fix);
	if (!*build_id)
		return copy_text("Run a build that is not stripped. Link with -Wl,--build-id, so "
		                 "that a debug file can name samples afterwards.");
	return with_debug_file(gap_remedy(gap).fix, build_id);
}

static json_t *finding_json(const struct profile *profile, const struct finding *finding,
                            double total, const struct advisor *advisor)
{
	static const char *const problems[] = {
		[GAP_CLASS_CUT] = "truncated",
		[GAP_CLASS_UNNAMED] = "unnamed",
		[GAP_CLASS_LOST] = "lost",
		[GAP_CLASS_MISSING] = "missing",
	};
	enum gap_reason gap = finding->culprit.gap;
	const struct module *module = profile_module(profile, finding->culprit.module);
	const struct labels *example = profile_labels(profile, finding->example);
	const char *build_id = profile_string(profile, module->build_id);
	const struct advice *advice =
		finding->culprit.advice ? &advisor->advice[finding->culprit.advice - 1] : NULL;
	struct runtime_advice runtime =
		advisor->find(profile_string(profile, finding->culprit.marker),
	                      example->value[LABEL_ADVICE], gap);
	const char *language = runtime.name && !finding->culprit.module ? runtime.name : "";
	const char *own_fix = advice ? advice->fix : runtime.fix;
	AUTO_FREE char *fix = own_fix ? copy_text(own_fix) : describe_fix(gap, build_id);

	return json_pack("{ss ss ss ss ss sI sI sf ss ss ss ss ss}", "problem",
	                 advice ? "advice" : problems[gap_class(gap)], "reason",
	                 advice ? advice->name : gap_name(gap), "binary",
	                 profile_string(profile, module->path), "build_id", build_id, "comm",
	                 profile_string(profile, example->value[LABEL_COMM]), "pid",
	                 (json_int_t)example->value[LABEL_PID], "samples",
	                 (json_int_t)llround(finding->samples), "share",
	                 total > 0 ? finding->samples / total : 0, "why",
	                 advice ? advice->why : gap_remedy(gap).why, "fix", fix, "runtime",
	                 language, "package", "", "command", "");
}

json_t *findings_json(const struct profile *profile, const struct advisor *advisor)
{
	struct survey survey = {profile, advisor};
	json_t *findings = json_array();
	double total = 0;

	/* Host-wide losses have no row and no process. */
	for (size_t i = 0; i < profile->losses.count; i++) {
		const struct loss *loss = &profile->losses.items[i];
		total += loss->count;
		finding_of(&survey, (struct culprit){loss->reason}, 0)->samples += loss->count;
	}
	for (size_t i = 0; i < profile->rows.count; i++) {
		total += profile->rows.items[i].count;
		survey_row(&survey, i);
	}
	sort_array(survey.findings.items, survey.findings.count, sizeof(struct finding),
	           by_samples);
	for (size_t i = 0; i < MIN(survey.findings.count, MAX_FINDINGS); i++)
		json_array_append_new(
			findings, finding_json(profile, &survey.findings.items[i], total, advisor));
	intern_deinit(&survey.culprits);
	free(survey.findings.items);
	return findings;
}

static const char *text_in(const json_t *finding, const char *key)
{
	return json_string_value(json_object_get(finding, key));
}

json_t *findings_wanting_debug_file(json_t *findings, const char *path, const char *build_id)
{
	json_t *finding;
	size_t index;

	json_array_foreach(findings, index, finding)
		if (text_equal(text_in(finding, "binary"), path) &&
		    text_equal(text_in(finding, "build_id"), build_id) &&
		    (text_equal(text_in(finding, "reason"), gap_name(GAP_NO_SYMBOL)) ||
		     text_equal(text_in(finding, "reason"), gap_name(GAP_DEBUG_FILE_MISMATCH))))
			return finding;
	return NULL;
}

void finding_set_package(json_t *finding, const char *package, const char *command,
                         bool is_in_container)
{
	AUTO_FREE char *advice =
		format_text("Install the package %s%s: `%s`.%s", package,
	                    is_in_container ? " inside its container" : "", command,
	                    text_ends_with(package, "-dbgsym")
	                            ? " It comes from a separate archive, which apt's sources must "
	                              "list: debian-debug on deb.debian.org, or ddebs.ubuntu.com."
	                            : "");
	AUTO_FREE char *text = with_debug_file(advice, text_in(finding, "build_id"));
	char fix[2 * KIB];

	text_clean(fix, sizeof(fix), text, strlen(text));
	json_object_set_new(finding, "package", json_string(package));
	json_object_set_new(finding, "command", json_string(command));
	json_object_set_new(finding, "fix", json_string(fix));
}

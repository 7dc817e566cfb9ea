#include "profile/waits.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "options/completion.h"

#define NOTABLE_ERROR 5 /* In percentage points. */

/* The shortest wait in each class. Class 0 is for an unknown length. */
static const int64_t bounds[] = {
	0,
	0,
	100 * MICROSECOND,
	MILLISECOND,
	2 * MILLISECOND,
	5 * MILLISECOND,
	10 * MILLISECOND,
	20 * MILLISECOND,
	50 * MILLISECOND,
	100 * MILLISECOND,
	200 * MILLISECOND,
	500 * MILLISECOND,
	SECOND,
	2 * SECOND,
	5 * SECOND,
	10 * SECOND,
	MINUTE,
};

uint8_t block_class(int64_t length)
{
	return length > 0 ? PARTITION_POINT(ARRAY_LENGTH(bounds), i, bounds[i] <= length) - 1 : 0;
}

struct short_text block_label(uint8_t class)
{
	struct short_text label = {0};

	if (class)
		snprintf(label.text, sizeof(label.text), "%.20s..%.20s",
		         format_duration(bounds[class]).text,
		         class + 1U < ARRAY_LENGTH(bounds) ? format_duration(bounds[class + 1]).text
		                                           : "");
	return label;
}

/* 0 if it is no such label. */
static uint8_t class_of_label(const char *label)
{
	for (size_t class = 1; *label && class < ARRAY_LENGTH(bounds); class ++)
		if (text_equal(block_label(class).text, label))
			return class;
	return 0;
}

int64_t block_least_length(const char *label)
{
	return bounds[class_of_label(label)];
}

static const struct option_spec state_choices = {.choices = thread_state_names + STATE_USER};

static int read_states(const struct option_spec *spec, const char *text, void *field,
                       struct error *error)
{
	AUTO_FREE char *copy = copy_text(text);
	uint32_t named = 0;
	uint32_t excluded = 0;

	for (char *name, *rest = copy; (name = strsep(&rest, ","));) {
		name += strspn(name, " ");
		bool is_excluded = *name == '!';
		int choice;
		/* "running" is the name that `emberctl stalls` uses for user and kernel. */
		if (strcasecmp(name + is_excluded, "running") == 0) {
			*(is_excluded ? &excluded : &named) |=
				1U << STATE_USER | 1U << STATE_KERNEL;
			continue;
		}
		TRY(option_choice.parse(&state_choices, name + is_excluded, &choice, error));
		*(is_excluded ? &excluded : &named) |= 1U << (STATE_USER + choice);
	}
	uint32_t wanted = (named ?: ALL_STATES) & ~excluded;
	if (!wanted)
		return fail(error, -EINVAL, "'%s' leaves no state: exclude fewer", text);
	*(uint32_t *)field = ALL_STATES & ~wanted;
	return 0;
}

static void complete_states(const struct option_spec *spec, struct completion *completion)
{
	completion_keep_through(completion, ",!");
	option_choice.complete(&state_choices, completion);
}

const struct option_type option_states = {read_states, NULL, complete_states};

static int read_selected_states(const struct option_spec *spec, const char *text, void *field,
                                struct error *error)
{
	struct wait_selector *selector = field;

	selector->has_states = true;
	return read_states(spec, text, &selector->unwanted_states, error);
}

static const struct option_type option_selected_states = {read_selected_states, NULL,
                                                          complete_states};

const struct option_group wait_selector_options = {
	"Which waits",
	(const struct option_spec[]){
		{"state", .argument = "LIST",
                 .help = "only these states, such as disk,lock or '!idle'",
                 .type = &option_selected_states},
		{"min-block", .argument = "D",
                 .help = "only waits of at least this long, such as 5ms",
                 FIELD(option_duration, wait_selector, min_block)},
		{"max-block", .argument = "D", .help = "only waits of at most this long", .min = 1,
                 FIELD(option_duration, wait_selector, max_block)},
		{0},
	},
};

enum thread_state labels_state(const struct profile *profile, const struct labels *labels)
{
	int state = STATE_COUNT - 1;

	while (state && !text_equal(profile_string(profile, labels->value[LABEL_STATE]),
	                            thread_state_names[state]))
		state--;
	return state;
}

uint32_t wait_selector_labels(const struct wait_selector *selector)
{
	return !!selector->unwanted_states << LABEL_STATE |
	       (selector->min_block || selector->max_block) << LABEL_BLOCK;
}

int wait_selector_check(const struct wait_selector *selector, enum profile_type type,
                        struct error *error)
{
	if (selector->max_block && selector->min_block > selector->max_block)
		return fail(error, -EINVAL,
		            "--min-block is above --max-block, so no wait could match: swap them");
	if (wait_selector_labels(selector) && !profile_type_has_waits(type))
		return fail(
			error, -EINVAL,
			"--%s does not apply to a profile of type %s: use --type offcpu or wall",
			selector->has_states  ? "state"
			: selector->min_block ? "min-block"
					      : "max-block",
			profile_types[type].name);
	return 0;
}

static bool matches(const struct wait_selector *selector, const struct profile *profile,
                    const struct labels *labels)
{
	enum thread_state state = labels_state(profile, labels);

	if (selector->unwanted_states & 1U << state)
		return false;
	/* As in a capture, the limits on length do not apply to time on a CPU. */
	if ((!selector->min_block && !selector->max_block) || state <= STATE_KERNEL)
		return true;
	uint8_t class = class_of_label(profile_string(profile, labels->value[LABEL_BLOCK]));
	return class && class >= block_class(selector->min_block) &&
	       (!selector->max_block || bounds[class] < selector->max_block);
}

void profile_select_waits(struct profile *profile, const struct wait_selector *selector)
{
	if (!wait_selector_labels(selector))
		return;

	AUTO_FREE bool *is_kept = allocate(profile->label_sets.count, sizeof(*is_kept));
	size_t kept = 0;
	for (uint32_t id = 0; id < profile->label_sets.count; id++)
		is_kept[id] = matches(selector, profile, profile_labels(profile, id));
	for (size_t i = 0; i < profile->rows.count; i++)
		if (is_kept[profile->rows.items[i].labels])
			profile->rows.items[kept++] = profile->rows.items[i];
	profile->rows.count = kept;

	int64_t limits[] = {selector->min_block, selector->max_block};
	for (size_t i = 0; i < ARRAY_LENGTH(limits); i++)
		if (bounds[block_class(limits[i])] != limits[i])
			profile_format_note(
				profile,
				"the lengths of waits are kept in classes, so all of %s counts",
				block_label(block_class(limits[i])).text);
}

/* What no wait with this label reaches. */
static int64_t block_limit(const char *label)
{
	size_t class = class_of_label(label);

	return class && class + 1 < ARRAY_LENGTH(bounds) ? bounds[class + 1] : INT64_MAX;
}

void profile_note_sampling_error(struct profile *profile)
{
	AUTO_FREE int64_t *limits = allocate(profile->strings.count, sizeof(*limits));
	double total = 0, squares = 0;

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		const struct labels *labels = profile_labels(profile, row->labels);
		uint32_t block = labels->value[LABEL_BLOCK];
		if (labels_state(profile, labels) == STATE_IDLE)
			continue;
		limits[block] = limits[block] ?: block_limit(profile_string(profile, block));
		total += row->weight;
		/* A sample that outweighs its wait also stands for unsampled ones. */
		if (row->weight >= (double)limits[block])
			squares += row->weight * row->weight;
	}

	/* Two standard errors of a share of one half, which is the worst case. */
	double points = total > 0 ? 100 * sqrt(squares) / total : 0;
	if (points >= NOTABLE_ERROR)
		profile_format_note(profile,
		                    "short waits were sampled, so a stack's share of the time that "
		                    "is not idle may be off by up to %.0f points: capture for "
		                    "longer, or raise the frequency",
		                    points);
}

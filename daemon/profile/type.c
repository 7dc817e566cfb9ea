#include "profile/type.h"

#include "options/completion.h"

#define INFO(type, trigger, count, weight, ...) [PROFILE_##type] = {__VA_ARGS__},

const struct profile_type_info profile_types[PROFILE_TYPE_COUNT] = {
	[PROFILE_OTHER] = {"other", "Profile", WEIGHT_EVENTS},
	[PROFILE_CPU] = {"cpu", "CPU time", WEIGHT_NANOSECONDS},
	TRIGGERED_PROFILE_TYPES(INFO, INFO)};

static int read_type(const struct option_spec *spec, const char *text, void *field,
                     struct error *error)
{
	const char *names[PROFILE_TYPE_COUNT] = {0};
	enum profile_type types[PROFILE_TYPE_COUNT];
	int count = 0, choice;

	for (int type = PROFILE_CPU; type < PROFILE_TYPE_COUNT; type++) {
		if (profile_types[type].is_internal)
			continue;
		types[count] = type;
		names[count++] = profile_types[type].name;
	}
	TRY(option_choice.parse(&(struct option_spec){.choices = names}, text, &choice, error));
	*(enum profile_type *)field = types[choice];
	return 0;
}

static void complete_type(const struct option_spec *spec, struct completion *completion)
{
	for (int type = PROFILE_CPU; type < PROFILE_TYPE_COUNT; type++)
		if (!profile_types[type].is_internal)
			completion_offer(completion, profile_types[type].name,
			                 profile_types[type].title);
}

const struct option_type option_profile_type = {read_type, NULL, complete_type};

const struct option_group profile_type_options = {
	"What to measure",
	(const struct option_spec[]){
		{"type", .argument = "TYPE", .help = "the kind of profile", .initial = "cpu",
                 .type = &option_profile_type},
		{0},
	},
};

/* What emberctl and the routes both accept for a capture. */
#pragma once

#include "ember/runtime_table.h"
#include "profile/select.h"

/* Properties of a capture that follow from its type, unless its parameters override them. */
struct capture_traits {
	enum weight_unit unit;
	const char *measure; /* As in struct profile_info. It may point into the request. */
	const char *probe_warning;
};

/* How a trigger's options are read. Each table has its own file, so that emberctl links no BPF. */
struct parameter_table {
	struct option_group options; /* Their fields lie within a struct trigger_parameters. */
	uint32_t types; /* A bit for each enum profile_type that takes the options. */
	const char *type_names; /* Those types, for error messages. */
	int (*check)(const struct trigger_parameters *parameters, enum profile_type type,
	             struct error *error);
	enum profile_type implied_type; /* If not 0, any of the options implies this --type. */
	void (*describe)(const struct trigger_parameters *parameters,
	                 struct capture_traits *traits);
};

#define PARAMETERS_TABLE(type, name, ...) extern const struct parameter_table name##_parameters;
#define PARAMETERS_MEMBER(type, name, ...) struct trigger_parameters name;
#define PARAMETERS_USE(type, name, ...) \
	{&name##_parameters.options, offsetof(struct capture_request, name)},

TRIGGERED_PROFILE_TYPES(TYPE_LEFT_OUT, PARAMETERS_TABLE)

struct capture_request {
	int64_t duration;
	int64_t frequency;
	int64_t min_block;
	enum profile_type type;
	bool asks_map[RUNTIME_COUNT];
	struct selector selector;
	/* A struct trigger_parameters for each trigger, since options may come before --type. */
	TRIGGERED_PROFILE_TYPES(TYPE_LEFT_OUT, PARAMETERS_MEMBER)
};

extern const struct option_group capture_options;

/* Call it once all options are read, since some imply a type. */
void capture_request_settle(struct capture_request *request);
struct capture_traits capture_request_traits(const struct capture_request *request);
/*
 * Gives the parameters of the type's trigger. Fails if they conflict, or if options of another
 * trigger are set.
 */
int capture_request_parameters(const struct capture_request *request,
                               struct trigger_parameters *ret, struct error *error);

/* The option groups for any struct that begins with a struct capture_request. */
/* clang-format off */
#define CAPTURE_OPTIONS \
	{&capture_options}, \
	{&profile_type_options, offsetof(struct capture_request, type)}, \
	TRIGGERED_PROFILE_TYPES(TYPE_LEFT_OUT, PARAMETERS_USE) \
	{&selector_options, offsetof(struct capture_request, selector)}
/* clang-format on */
/* A bit for each runtime whose processes are to write their perf maps. */
uint32_t capture_request_asked_maps(const struct capture_request *request);

/* What emberctl and the routes both accept for a capture. */
#pragma once

#include "ember/runtime_table.h"
#include "profile/select.h"

/* What a capture's type says of it, unless its parameters say otherwise. */
struct capture_traits {
	enum weight_unit unit;
	const char *measure; /* As in struct profile_info. It may point into the request. */
	const char *probe_warning;
};

/* How a trigger's options are read. It has a file of its own, so that emberctl links no BPF. */
struct parameter_table {
	struct option_group options; /* Their fields lie within a struct trigger_parameters. */
	uint32_t types; /* Bits, by enum profile_type: those that take them. */
	const char *type_names; /* The same in words. */
	int (*check)(const struct trigger_parameters *parameters, enum profile_type type,
	             struct error *error);
	enum profile_type implied_type; /* If not 0, any of the options stands for this --type. */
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
	/* Each trigger has its own, since options may come before --type. */
	TRIGGERED_PROFILE_TYPES(TYPE_LEFT_OUT, PARAMETERS_MEMBER)
};

extern const struct option_group capture_options;

/* Call it once all options are read, since some imply a type. */
void capture_request_settle(struct capture_request *request);
struct capture_traits capture_request_traits(const struct capture_request *request);
/* Gives the parameters of the type's trigger. Fails if they conflict, or if another's are set. */
int capture_request_parameters(const struct capture_request *request,
                               struct trigger_parameters *ret, struct error *error);

/* For the list of groups of a struct that begins with a struct capture_request. */
/* clang-format off */
#define CAPTURE_OPTIONS \
	{&capture_options}, \
	{&profile_type_options, offsetof(struct capture_request, type)}, \
	TRIGGERED_PROFILE_TYPES(TYPE_LEFT_OUT, PARAMETERS_USE) \
	{&selector_options, offsetof(struct capture_request, selector)}
/* clang-format on */
/* A bit for each runtime whose processes are to write their perf maps. */
uint32_t capture_request_asked_maps(const struct capture_request *request);

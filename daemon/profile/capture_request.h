/* What emberctl and the routes both accept for a capture. */
#pragma once

#include "profile/select.h"
#include "profile/wait_request.h"

struct capture_request {
	int64_t duration;
	int64_t frequency;
	enum profile_type type;
	bool asks_for_maps;
	struct wait_request waits;
	struct selector selector;
};

extern const struct option_group capture_options;

/* For a list of groups, where `member` of `owner` is a struct capture_request. */
/* clang-format off */
#define CAPTURE_OPTIONS(owner, member) \
	{&capture_options, offsetof(owner, member)}, \
	{&profile_type_options, offsetof(owner, member.type)}, \
	{&wait_options, offsetof(owner, member.waits)}, \
	{&selector_options, offsetof(owner, member.selector)}
/* clang-format on */

/* The range that a command asks history for, and how much of it the answer covers. */
#pragma once

#include "command.h"
#include "profile/range.h"
#include "report/output.h"

/* Resolves RANGE, which may be the command's operand, and passes it on with request_forward(). */
int request_add_history(struct request *request, const struct invocation *call,
                        struct history_request *asked, const struct option_group *more,
                        struct error *error);

/* Tells the user where each host's fetched profile falls short of the range. */
void say_coverage(const struct invocation *call);
/* Adds an option as the user gave it to a command line that is suggested. */
void repeat_option(struct buffer *line, const struct given_option *given);
/* The notes in each host's JSON. */
void say_notes(const struct invocation *call);

/* Waiting time from the history comes without idle threads, unless the output tells states. */
void request_leave_out_idle(struct request *request, enum profile_type type,
                            const struct output_options *output);

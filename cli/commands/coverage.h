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
/* Appends an option, as the user gave it, to a suggested command line. */
void repeat_option(struct buffer *line, const struct given_option *given);
/* Prints the notes in each host's JSON answer. */
void say_notes(const struct invocation *call);

/* Asks for offcpu history without idle threads, unless the output shows thread states. */
void request_leave_out_idle(struct request *request, enum profile_type type,
                            const struct output_options *output);

/* Answers questions from the store and the backlog together, each sample from just one. */
#pragma once

#include "store/backlog.h"
#include "store/database.h"

/* `unsaved` is a snapshot of the backlog from before the call, so no batch is missed. */
int read_history(struct store *store, struct backlog *unsaved, const struct history_query *query,
                 struct profile **ret, struct error *error);
/* The first run from `number` on with samples of the type. Its number is 0 if there is none. */
struct history_run read_run(struct store *store, const struct backlog *unsaved,
                            enum profile_type type, int64_t number);

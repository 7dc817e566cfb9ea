/* Answers the viewer's API requests from saved profiles, in place of a daemon. */
#pragma once

#include "commands/saved.h"
#include "http/reply.h"

struct web_files;

/* Reads the operands. Borrows the options. */
int web_files_create(const struct invocation *call, const struct saved_options *options,
                     struct web_files **ret, struct error *error);
void web_files_destroy(struct web_files *files); /* NULL is fine. */
DEFINE_CLEANUP(struct web_files *, web_files_destroy)

/* `target` is a path and a query. Writes the reply's body, which the caller sends. */
int web_files_answer(const struct web_files *files, const char *target, struct reply *reply,
                     struct error *error);

/*
 * Gives rows the names of their containers and pods as they arrive, so that history keeps those.
 * The first rows of a container wait for its names a moment, here in the server: sampling goes on.
 */
#pragma once

#include "metadata/metadata.h"
#include "server/server.h"

struct containers;

/* `on_news` is called after each lookup or pod update, so that waiting rows can be rechecked. */
struct containers *containers_create(struct server *server,
                                     void (*on_news)(struct server *server, bool has_changed));

/* Starts the lookups that the batch's rows need. True if names are worth waiting for. */
bool containers_look_up(struct containers *containers, const struct profile *batch);

/* See metadata_label(). Only the label sets in use get names, unless `is_for_all`. */
void containers_label(struct containers *containers, struct profile *batch, bool is_for_all);
void containers_unlabel(struct containers *containers, struct profile *batch);

void containers_describe(const struct containers *containers, json_t *status);

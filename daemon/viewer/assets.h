/*
 * The viewer is a web page that draws timelines and flame graphs from the HTTP routes. Its files
 * are compiled in as assets, with no build step, and emberd and `emberctl web` both serve them.
 */
#pragma once

#include <stdio.h>

struct evkeyvalq;

struct asset {
	const char *name; /* The page is at "/", and the others are under "/viewer/". */
	const char *text; /* NULL for the catalog, which is made from the program's tables. */
};

#define PAGE_NAME "index.html"

extern const struct asset assets[]; /* Ends with one that has no name. */

const struct asset *asset_named(const char *name); /* NULL if there is none. */
const char *asset_content_type(const struct asset *asset);
void asset_write(const struct asset *asset, FILE *out);

/* Lets the page run its own scripts and nothing else, and lets no other page frame it. */
void add_page_policy(struct evkeyvalq *headers);

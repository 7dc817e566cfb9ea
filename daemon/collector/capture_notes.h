/* What a capture's user should know of it as a whole. */
#pragma once

#include "collector/streams.h"

/* For a stream that has all its rows. */
void add_closing_notes(struct stream *stream);

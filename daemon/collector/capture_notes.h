/* Notes for the user about a capture as a whole, such as how much growth it explains. */
#pragma once

#include "collector/streams.h"

/* For a stream that has all its rows. */
void add_closing_notes(struct stream *stream);

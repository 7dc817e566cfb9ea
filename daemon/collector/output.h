/* Sends rows to the server. Called with the collector's lock. */
#pragma once

#include "collector/state.h"

void output_send_stream(struct collector *collector, int index);
/* Sends the rows of the captures, and if asked those of the history too. */
void output_send_streams(struct collector *collector, bool with_history);
/* The same, unless the server has stalled. */
void output_send_rows(struct collector *collector, bool with_history);
/* Sends all rows if they take too much room, and empties a dictionary that is over its budget. */
void output_relieve_memory(struct collector *collector);

/* Handles the server's requests, and applies settings. Called with the collector's lock. */
#pragma once

#include "collector/state.h"

int control_apply_settings(struct collector *collector, const struct collector_settings *settings,
                           struct error *error);
/* 0, or -EBADMSG for a request that breaks the protocol. */
int control_handle(struct collector *collector, const struct feed_header *header,
                   struct cursor body);
/* Answers a stop or a flush, once its samples are resolved. True when the collector should end. */
bool control_answer(struct collector *collector, int64_t now);
void control_stop_overdue(struct collector *collector, int64_t now);

void control_send_status(struct collector *collector);

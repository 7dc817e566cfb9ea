/* Giving the server its part of the config, with the files that it may not open itself. */
#pragma once

#include "supervisor/config.h"

/* Sends the settings, then CONTROL_APPLY. Sends nothing if a file cannot be opened. */
int handover_send(const struct config *config, int control_fd, struct error *error);
/* Parses and checks the server's settings in this process, for --check-config. */
int handover_rehearse(const struct config *config, struct error *error);

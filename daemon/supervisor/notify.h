/* systemd's protocol for readiness and the watchdog: see sd_notify(3). */
#pragma once

#include <stdint.h>

/* Does nothing unless a service manager listens. */
void notify_service_manager(const char *state);
/* How often to ping the watchdog; 0 if there is none. */
int64_t watchdog_interval(void);

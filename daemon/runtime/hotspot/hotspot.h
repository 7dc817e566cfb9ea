/* Reading a JVM's options. */
#pragma once

#include "runtime/launch.h"

/* Appends them, each after a space, in the order in which the JVM applies them. */
void hotspot_add_options(const struct launch *launch, struct buffer *words);
bool hotspot_flag_is_on(const char *words, const char *flag);
/* Whether they name a file that holds more. */
bool hotspot_has_hidden_options(const char *words);

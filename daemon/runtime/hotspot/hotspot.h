/* Reading a JVM's options. */
#pragma once

#include "runtime/launch.h"

/* Appends the options, each after a space, in the order in which the JVM applies them. */
void hotspot_add_options(const struct launch *launch, struct buffer *words);
bool hotspot_flag_is_on(const char *words, const char *flag);
/* Whether the options name a file that holds more options. */
bool hotspot_has_hidden_options(const char *words);

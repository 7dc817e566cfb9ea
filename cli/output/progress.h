/* A bar on one line of the terminal. */
#pragma once

#include <stdint.h>

void progress_draw(int64_t elapsed, int64_t duration, double samples);
void progress_erase(void);

/* Colours, as 0xRRGGBB. All are light enough to carry dark text. */
#pragma once

#include "report/view.h"

#define COLOR_NEUTRAL 0xdfe1e5

/* The hue tells the kind, and the shade depends on the name alone. NULL gives the middle shade. */
uint32_t color_of_frame(const struct profile_info *info, uint32_t kind, const char *name);
/* From blue at -1, a path that vanished, to red at 1, a new one. */
uint32_t color_of_change(double change);

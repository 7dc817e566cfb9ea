/* Tells from the coverage counters whether inputs get as far as the code that a target is for. */
#pragma once

#define MAX_LANDMARKS 3

/* Takes names of external functions. At exit, the run fails if too few inputs reached any one. */
void landmarks_watch(const char *const names[MAX_LANDMARKS]);
/* After each input. */
void landmarks_count(void);

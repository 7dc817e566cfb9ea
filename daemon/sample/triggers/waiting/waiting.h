/* The trigger for offcpu, wall and lock profiles. */
#pragma once

#include "sample/triggers/trigger.h"
#include "sample/triggers/waiting/waiting_shared.h"

/* Sets the state of a blocked thread from its system call alone. */
void guess_wait_state(const struct wait_detail *detail, struct raw_sample *sample);

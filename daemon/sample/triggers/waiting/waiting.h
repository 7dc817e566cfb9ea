/*
 * The trigger for offcpu, wall and lock profiles. Its hook runs in a thread as that resumes, when
 * the length of the wait is known and the stack is still that of the wait.
 */
#pragma once

#include "sample/triggers/trigger.h"
#include "sample/triggers/waiting/waiting_shared.h"

#define WAITING_NEEDS \
	"Linux 5.18 or later with CONFIG_SCHED_INFO, and before Linux 6.16 also kprobes"

/* Call it before loading. True if it chose the kprobe, as the kernel lacks sched_exit_tp. */
bool choose_resume_hook(struct trigger *trigger);
bool amend_wait(struct raw_sample *sample);
/* Sets the state of a blocked thread from its system call alone. */
void guess_wait_state(const struct wait_detail *detail, struct raw_sample *sample);
/* Marks a wait to be charged to the holder of its lock, and names that lock. */
void name_lock(const struct wait_detail *detail, struct raw_sample *sample);

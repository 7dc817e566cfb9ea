/* The triggers that fire on what a task does, rather than on time. */
#pragma once

#include "sample/triggers/trigger.h"

extern const struct trigger_kind alloc_trigger, inuse_trigger, faults_trigger, spawn_trigger,
	syscall_trigger;

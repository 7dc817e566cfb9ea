/* The first word of an event's `detail`. This compiles on either side. */
#pragma once

enum recorded_event {
	RECORDED_OOM_KILL,
	RECORDED_CRASH, /* The second word is the signal. */
	RECORDED_START,
	RECORDED_PROGRAM,
};

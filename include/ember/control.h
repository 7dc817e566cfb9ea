/* What the supervisor and the server say to each other, over a SOCK_SEQPACKET pair. */
#pragma once

#include <stdint.h>

#include "ember/limits.h"

#define CONTROL_MAX_TEXT 4096

enum control_kind {
	/* From the supervisor. */
	CONTROL_SETTING =
		1, /* `number` is the section. An option that names a file brings it open. */
	CONTROL_APPLY, /* The settings so far are all. Answered by APPLIED or REJECTED. */
	CONTROL_PING, /* Answered by PONG, once the collector too has shown that it is alive. */

	/* From the server. The supervisor never reads their text. */
	CONTROL_READY,
	CONTROL_APPLIED,
	CONTROL_REJECTED,
	CONTROL_PONG,
	CONTROL_HELPER, /* `number` is the enum helper_kind. Brings the helper's socket. */
	/* Brings a socket, on which a struct helper_greeting comes back with the history's folder.
	 */
	CONTROL_FOLDER,
	CONTROL_PROBES, /* `number` is a stream, and `pid` its command or 0. */
};

/* What the collector may have probed for one capture, besides the command and its descendants. */
struct control_probes {
	int64_t duration; /* 0 once the capture has ended. */
	uint32_t count;
	uint32_t ids[EMBER_MAX_SELECTED_IDS]; /* Processes, or threads that stand for theirs. */
};

/* The supervisor asks the server to stop by shutting down its side of the pair. */
struct control_message {
	uint32_t kind;
	uint32_t number;
	uint32_t pid; /* The process that a helper is to work on, or 0. */
	char name[64]; /* What follows the title of a section, as in [push NAME]. */
	char key[64];
	union {
		char text[CONTROL_MAX_TEXT];
		struct control_probes probes;
	};
};

/* Never waits. `fd` is -1 for none, and stays open. 0 or -errno. */
int control_send(int socket, const struct control_message *message, int fd);
/* Gives -1 in `fd` if none came. -EPIPE at the end, -EBADMSG for a packet of another size. */
int control_receive(int socket, struct control_message *message, int *fd);

/* What the supervisor and the server say to each other, over a SOCK_SEQPACKET pair. */
#pragma once

#include <stdint.h>

#include "ember/limits.h"

#define CONTROL_MAX_TEXT 4096

enum control_kind {
	/* From the supervisor. */
	/* `number` is the config section. If the option names a file, its open fd is attached. */
	CONTROL_SETTING = 1,
	CONTROL_APPLY, /* All settings have been sent. Answered by APPLIED or REJECTED. */
	CONTROL_PING, /* Answered by PONG, once the collector too has shown that it is alive. */

	/* From the server. The supervisor never reads the `text` of these messages. */
	CONTROL_READY,
	CONTROL_APPLIED,
	CONTROL_REJECTED,
	CONTROL_PONG,
	CONTROL_HELPER, /* `number` is the enum helper_kind. The helper's socket is attached. */
	/*
	 * Asks for the history's folder. It comes back, with a struct helper_greeting, on the
	 * attached socket.
	 */
	CONTROL_FOLDER,
	CONTROL_PROBES, /* Permits probes. `number` is a stream, and `pid` its command or 0. */
};

/* The processes that one capture may probe, besides its command and that command's descendants. */
struct control_probes {
	int64_t duration; /* 0 once the capture has ended. */
	uint32_t count;
	uint32_t ids[EMBER_MAX_SELECTED_IDS]; /* Pids or tids. A tid permits its whole process. */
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

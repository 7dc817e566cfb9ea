/*
 * The way to a remote daemon's socket through ssh, with `emberctl relay` at the far end. libcurl
 * connects to a local socket, since 7.88 cannot be handed one that is connected already.
 */
#pragma once

#include "client/background.h"

/* Starts zeroed. */
struct tunnel {
	char path[32]; /* To connect to, once prepared. */
	int listener, handle;
	struct background ssh;
};

int tunnel_prepare(struct tunnel *tunnel, struct error *error);
/* Starts ssh, in place of any earlier one, if this process has connected. Never waits. */
void tunnel_serve(struct tunnel *tunnel, const char *destination, const char *socket_path);
void tunnel_deinit(struct tunnel *tunnel);

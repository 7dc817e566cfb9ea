/*
 * A tunnel to a remote daemon's socket through ssh, with `emberctl relay` at the far end. libcurl
 * connects to a local socket, since libcurl 7.88 cannot use one that is already connected.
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
/* If libcurl has connected to `path`, starts ssh for it, replacing any earlier ssh. Never waits. */
void tunnel_serve(struct tunnel *tunnel, const char *destination, const char *socket_path);
void tunnel_deinit(struct tunnel *tunnel);

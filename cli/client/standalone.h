/* A private daemon for one capture. It leaves nothing behind, even if emberctl is killed. */
#pragma once

#include "client/client.h"

/* Starts it, and makes it the client's only host. background_stop ends it. */
int standalone_start(struct background *daemon, struct client *client, struct error *error);

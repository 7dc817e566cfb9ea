#pragma once

#include "supervisor/confine.h"

/* Creates the folder and its parents. `option` is how the user would choose another. */
int folder_create(const char *path, const char *option, struct error *error);

/*
 * Opens and locks the folder "history" in the data folder, gives it to `owner`, and returns its
 * descriptor. The data folder itself may be anyone's, such as /tmp, and is left as it is.
 */
int history_folder_open(const char *data_dir, const struct account *owner, bool may_wait,
                        struct error *error);
/* As above, but sends the descriptor to a server that has lost its folder. Never waits. */
void history_folder_send(int socket, const char *data_dir, const struct account *owner);

/* Creates `name` in the existing data folder, gives it to `owner`, and changes into it. */
int enter_owned_folder(const char *data_dir, const char *name, const struct account *owner,
                       struct error *error);

/* The history is in the server's current folder, which only the supervisor can make anew. */
#pragma once

#include "store/history.h"

/* Takes `folder_fd`, which holds the folder's lock. The result lasts as long as the process. */
struct history_folder history_folder_watch(int folder_fd, int control_fd);

/*
 * The root folders of recently sampled processes, held for a few seconds so that the files of a
 * container can still be opened after a short process in it has gone. Calls may block, and any
 * thread may make them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MAX_ROOTS 64

struct roots;

struct root_user {
	uint64_t key, mount;
	uint32_t pid; /* The last process that it was held for. */
};

struct roots *roots_create(void);

/* Holds the root of a live process, and gives its key; 0 if the process has gone. */
uint64_t roots_hold(struct roots *roots, uint32_t pid);
/* Lists all that are held. It does not block. */
size_t roots_list(struct roots *roots, struct root_user users[MAX_ROOTS]);
/* A new O_PATH descriptor, or -1 if the root is no longer held. */
int roots_open(struct roots *roots, uint64_t key);
/* Closes the roots that roots_hold() has not renewed lately. */
void roots_sweep(struct roots *roots, int64_t now);
void roots_let_go_of_mount(struct roots *roots, uint64_t mount);

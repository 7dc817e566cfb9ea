/* A waker is the thread that ended a wait. Its stack is kept until the wait's sample arrives. */
#pragma once

#include "collector/stack_table.h"
#include "model/raw_sample.h"

#define WAKER_SLOTS 4096

/* Zeroed, it is empty. A newer waker takes an older one's slot. */
struct wakers {
	struct waker {
		uint64_t wake;
		uint64_t epoch; /* Of the dictionary that `stack` is in. */
		uint32_t stack; /* Leaf first, and ending in the waker's name. */
		bool is_awaited; /* Its sample has come, but is not yet unwound. */
		bool is_interrupt;
	} slots[WAKER_SLOTS];
};

void wakers_expect(struct wakers *wakers, const struct raw_sample *waker);
void wakers_keep(struct wakers *wakers, struct stack_table *stacks, const struct raw_sample *waker,
                 struct stack stack);
/* The flag that stays set while the wait's waker is being unwound, or NULL if it is not. */
bool *wakers_awaited(struct wakers *wakers, const struct raw_sample *wait);
/*
 * Adds the wait's stack, followed by "--" and its waker's if there is one, and gives the id. With
 * `is_for_holder` it adds only the waker's, as the holder of the lock.
 */
uint32_t wakers_join(struct wakers *wakers, struct stack_table *stacks,
                     const struct raw_sample *wait, struct stack stack);

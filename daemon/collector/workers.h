/*
 * The samples that wait for something, and what the pool's threads do to fetch it. A slow file
 * holds up only its own samples. Every call is made with the collector's lock.
 */
#pragma once

#include "collector/pending_lookup.h"

/* While a request waits for samples, the workers wake the draining thread when those are done. */
struct workers *workers_create(struct collector *collector);

/* Keeps a copy of the sample. False if what it needs cannot be had now. */
bool workers_park(struct workers *workers, const struct resolver_input *input,
                  const struct pending_lookup *pending);
/* Call after parking a batch of samples. With `also_tidy`, the workers also close unused files. */
void workers_wake(struct workers *workers, bool also_tidy);
void workers_request_pass(struct workers *workers); /* Even if no sample waits. */
/* Waits as poll does, without the lock. A workers_wake() takes effect only here. */
void workers_poll(struct workers *workers, struct pollfd *watched, size_t count, int timeout);

bool workers_hold_samples_before(const struct workers *workers, int64_t time);
/* Resolves the samples from before `time` as they are, marked where something is missing. */
void workers_give_up(struct workers *workers, int64_t time);

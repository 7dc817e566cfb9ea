/* Loads a BPF object with each runtime's walk that is wanted and that the verifier accepts. */
#pragma once

#include <bpf/libbpf.h>

#include "base/memory.h"
#include "sample/bpf/walk_choice.h"

/* Opens an object that is embedded in the daemon. NULL, with errno, if that fails. */
struct bpf_object *bpf_open_object(const char *start, const char *end, struct walk_choice walks);
/* Opens the object afresh, and loads it with bpf_load_object. 0 or -errno. */
typedef int bpf_load_attempt(void *context, struct walk_choice walks);
/*
 * Opens a copy of the object that shares the maps of `first`, with no program set to load. Close
 * `*ret` even after a failure.
 */
int bpf_open_copy(const struct bpf_object *first, const char *start, const char *end,
                  struct walk_choice walks, struct bpf_object **ret);
int bpf_load_object(struct bpf_object *object, struct walk_choice walks);
DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

/*
 * `wanted` has a bit for each runtime. Those that `walks` has as refused are not tried again. The
 * last attempt is the one that counts, and `walks` then describes it.
 */
int bpf_load_with_walks(bpf_load_attempt *attempt, void *context, uint32_t wanted,
                        struct walk_choice *walks);

/* If a loaded object lacks a wanted walk, gives its programs successors: see bpf/successor.h. */
void bpf_add_walks(const struct bpf_object *object, const char *start, const char *end,
                   uint32_t wanted, struct walk_choice *walks);

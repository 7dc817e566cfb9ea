/* The loaded BPF sampling program, with its shared memory and its ring. */
#pragma once

#include "base/error.h"
#include "sample/bpf/shared.h"
#include "sample/bpf/walk_choice.h"
#include "sample/rings.h"

struct program {
	struct bpf_object *object;
	struct control *control;
	struct rings *rings;
	struct ring *ring;
	struct walk_choice walks; /* Triggers follow this. */
	uint64_t pressure_seen;
	int64_t keep_size_until;
};

/* The error says why BPF cannot be used here. Borrows `rings`, and adds its ring to them. */
int program_load(struct rings *rings, struct program **ret, struct error *error);
void program_destroy(struct program *program);

/* `runtimes` has a bit for each. Blocks. */
void program_add_walks(struct program *program, uint32_t runtimes);

int program_fd(const struct program *program);
/* Has an object that is not yet loaded use this program's control memory and ring. */
int program_share_maps(const struct program *program, struct bpf_object *object);

/* Grows the ring to suit a rate, and beyond that if it has been too small. It blocks briefly. */
void program_grow_ring(struct program *program, uint64_t samples_per_second);
/* The same, and shrinks a ring that has been too large for a while. */
void program_fit_ring(struct program *program, uint64_t samples_per_second, int64_t now);

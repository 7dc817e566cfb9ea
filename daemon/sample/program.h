/* The loaded BPF sampling program, with its shared memory and its rings. */
#pragma once

#include "base/error.h"
#include "sample/bpf/shared.h"
#include "sample/bpf/walk_choice.h"
#include "sample/bpf_rings.h"

struct program {
	struct bpf_object *object;
	struct control *control;
	struct bpf_rings rings;
	struct walk_choice walks; /* Triggers load the same walks. */
};

/* The error says why BPF cannot be used here. Borrows `rings`, and adds its own to them. */
int program_load(struct rings *rings, struct program **ret, struct error *error);
void program_destroy(struct program *program);

/* Loads the walks of `runtimes`, which has a bit for each runtime. It blocks. */
void program_add_walks(struct program *program, uint32_t runtimes);

int program_fd(const struct program *program);
/* Has an object that is not yet loaded use this program's control memory and rings. */
int program_share_maps(const struct program *program, struct bpf_object *object);

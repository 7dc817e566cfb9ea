/* What the unwinder needs to know about the CPU. One file for each architecture provides it. */
#pragma once

#include <string.h>

#include "model/user_state.h"

struct registers {
	uint64_t values[REGISTER_COUNT];
	uint64_t known; /* A bit for each register whose value is valid. */
};

#define REGISTER_BIT(number) ((uint64_t)1 << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)

static inline unsigned word_size(const struct user_state *state)
{
	return state->is_32_bit ? 4 : 8;
}

/* One word of the process's size. False if the copy does not hold it. */
static inline bool stack_read(const struct user_state *state, uint64_t address, uint64_t *ret)
{
	uint64_t offset = address - state->stack_start.v;
	uint32_t narrow;

	if (state->gap_size &&
	    (offset > state->gap_offset || state->gap_offset - offset < word_size(state))) {
		offset -= state->gap_size;
		if (offset < state->gap_offset)
			return false;
	}
	if (offset > state->stack_size || state->stack_size - offset < word_size(state))
		return false;
	if (state->is_32_bit) {
		memcpy(&narrow, state->stack + offset, sizeof(narrow));
		*ret = narrow;
	} else {
		memcpy(ret, state->stack + offset, sizeof(*ret));
	}
	return true;
}

/* Loads the registers that the kernel saved in a signal frame. */
bool machine_leave_signal(const struct user_state *state, uint64_t frame, struct registers *ret);

/* A saved return address without its pointer-authentication signature, if it has one. */
#ifdef __aarch64__
uint64_t machine_code_address(uint64_t return_address);
#else
static inline uint64_t machine_code_address(uint64_t return_address)
{
	return return_address;
}
#endif

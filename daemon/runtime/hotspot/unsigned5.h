/* The numbers in HotSpot's compressed streams. */
#pragma once

#include "runtime/vm_memory.h"

#define FIRST_HIGH_BYTE 192
#define FIRST_VERSION_WITHOUT_ZERO_BYTES 20

/* Digits in base 64, lowest first, of which the last is a byte below FIRST_HIGH_BYTE. */
static inline uint32_t vm_unsigned5(struct vm_memory *vm, uint64_t *address, unsigned version)
{
	uint32_t bias = version >= FIRST_VERSION_WITHOUT_ZERO_BYTES;
	uint32_t value = 0;

	for (unsigned shift = 0; shift < 5 * 6; shift += 6) {
		uint32_t byte = vm_u8(vm, (*address)++);
		vm->failed |= byte < bias;
		value += (byte - bias) << shift;
		if (byte < FIRST_HIGH_BYTE)
			break;
	}
	return value;
}

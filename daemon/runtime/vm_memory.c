#include "runtime/vm_memory.h"

#include "base/memory.h"

#define SMALLEST_PAGE 4096

void vm_refresh(struct vm_memory *vm)
{
	vm->failed = false;
	for (size_t i = 0; i < VM_WINDOWS; i++)
		vm->windows[i].size = 0;
}

static const uint8_t *find_bytes(struct vm_memory *vm, uint64_t address, size_t size)
{
	struct vm_window *window;

	for (window = vm->windows; window < vm->windows + VM_WINDOWS; window++)
		if (size <= window->size && address - window->start <= window->size - size)
			return window->bytes + (address - window->start);
	vm->failed |= vm->fetch_limit && vm->fetches >= vm->fetch_limit;
	if (vm->failed || size > VM_WINDOW_SIZE)
		return NULL;
	window = &vm->windows[vm->fetches++ % VM_WINDOWS];
	window->start = address;
	/* The next page may not be mapped. */
	window->size = MAX(size, MIN(VM_WINDOW_SIZE, SMALLEST_PAGE - address % SMALLEST_PAGE));
	if (memory_read(&vm->source, address, window->bytes, window->size))
		return window->bytes;
	window->size = 0;
	return NULL;
}

void vm_read(struct vm_memory *vm, uint64_t address, void *ret, size_t size)
{
	const uint8_t *bytes = find_bytes(vm, address, size);

	if (bytes) {
		memcpy(ret, bytes, size);
	} else if (vm->failed || size <= VM_WINDOW_SIZE ||
	           !memory_read(&vm->source, address, ret, size)) {
		memset(ret, 0, size);
		vm->failed = true;
	}
}

void vm_text(struct vm_memory *vm, uint64_t address, char *ret, size_t capacity)
{
	size_t length = 0;

	while (length + 1 < capacity && (ret[length] = (char)vm_u8(vm, address + length)))
		length++;
	ret[length] = '\0';
}

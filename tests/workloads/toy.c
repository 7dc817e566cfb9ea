/*
 * A toy interpreter with a JIT, for tests/system/runtime/toy/ to read. It runs `outer`, which calls
 * `inner`, which runs compiled code from inside the inlined `helper`.
 *
 * toy [hidden|asleep]: hidden frames cannot be found in a copy of the stack.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../system/runtime/toy/toy_layout.h"

#ifndef LOOP
#define LOOP toy_eval
#endif

#if defined(__x86_64__)
/* dec %rdi; jnz back; ret */
static const uint8_t count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
/* subs x0, x0, #1; b.ne back; ret */
static const uint32_t count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

const uint16_t toy_version = 1;
__thread volatile struct toy_frame *toy_top;
static struct toy_function functions[] = {{"outer", .serial = 1}, {"inner", "helper", 2}};
static void (*compiled)(long);
static const char *mode = "";

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline, used)) void LOOP(int number)
{
	volatile struct toy_frame frame = {
		strcmp(mode, "hidden") ? (uintptr_t)__builtin_frame_address(0) : 0,
		(uintptr_t)&functions[number], (uintptr_t)toy_top, 7L * number};

	toy_top = &frame;
	if (number == 0)
		LOOP(1);
	else if (strcmp(mode, "asleep") == 0)
		pause();
	else
		compiled(INT64_MAX);
	toy_top = NULL;
}

int main(int count, char **arguments)
{
	char *page = mmap(NULL, TOY_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
	                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *code = page + sizeof(struct toy_function);

	memcpy(page, &(struct toy_function){"compiled", "count", 3}, sizeof(struct toy_function));
	memcpy(code, count_down, sizeof(count_down));
	__builtin___clear_cache(page, page + TOY_PAGE);
	compiled = (void (*)(long))code;
	mode = count > 1 ? arguments[1] : "";
	LOOP(0);
}

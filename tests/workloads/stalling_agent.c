/* A JVM agent that holds the JVM in its early start-up, spinning in generated code. */
#include <stdint.h>
#include <sys/mman.h>

int Agent_OnLoad(void *vm, char *options, void *reserved);

int Agent_OnLoad(void *vm, char *options, void *reserved)
{
	uint32_t *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
	                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* A jump to itself. */
#ifdef __x86_64__
	*code = 0xfeeb;
#else
	*code = 0x14000000;
#endif
	__builtin___clear_cache((char *)code, (char *)(code + 1));
	((void (*)(void))code)();
	return 0;
}

/* Preloaded, this keeps a process in the loader for a while, with no frame of its program. */
#include "burn.h"

__attribute__((constructor)) KEPT void delay(void)
{
	burn(0.03);
}

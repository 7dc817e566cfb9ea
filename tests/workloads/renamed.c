/* Takes another name, as Node.js does, and then causes every type of event until it is killed. */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define TOUCHED (256 * 1024)

KEPT void work(void)
{
	int word = 0;
	char *pages =
		mmap(NULL, TOUCHED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int at = 0; at < TOUCHED; at += 4096)
		pages[at] = 1;
	munmap(pages, TOUCHED);
	burn(0.005);
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 20000000});
	if (fork() == 0)
		_exit(burn(0.005) < 0);
	wait(NULL);
}

int main(void)
{
	prctl(PR_SET_NAME, "MainThread");
	for (;;)
		work();
}

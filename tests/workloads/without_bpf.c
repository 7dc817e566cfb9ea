/* Usage: without_bpf COMMAND... Runs it with bpf() refused, as a container's filter does. */
#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc > 1 && seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(bpf), 0) == 0 &&
	    seccomp_load(filter) == 0)
		execvp(argv[1], argv + 1);
	return 127;
}

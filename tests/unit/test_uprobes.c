/* The supervisor's answers to a collector that asks for probes in the test's own children. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/packet.h"
#include "model/uprobe.h"
#include "supervisor/uprobes.h"
#include "unit.h"

#define STREAM 3

static struct probe_grants grants;
/* Every child lives until the test ends, which closes this pipe. */
static int life[2], orders[2], answers[2];

static _Noreturn void idle(void)
{
	close(life[1]);
	_exit((int)read(life[0], &(char){0}, 1));
}

static pid_t start_child(void)
{
	if (!life[1] && pipe(life) < 0)
		abort();
	pid_t pid = fork();

	if (pid == 0)
		idle();
	return pid;
}

/* When it is told to, it starts a child, which starts a grandchild. Both tell their ids. */
static pid_t start_command(void)
{
	ck_assert(pipe(life) == 0 && pipe(orders) == 0 && pipe(answers) == 0);
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	close(orders[1]);
	if (read(orders[0], &(char){0}, 1) == 1 && fork() == 0) {
		pid_t ids[] = {getpid(), start_child()};
		if (write(answers[1], ids, sizeof(ids)) < 0)
			_exit(1);
	}
	idle();
}

static void start_descendants(pid_t ret[2])
{
	ck_assert_int_eq(write(orders[1], "!", 1), 1);
	ck_assert_int_eq(read(answers[0], ret, 2 * sizeof(*ret)), 2 * sizeof(*ret));
}

static void grant(pid_t named, pid_t command, int64_t duration)
{
	struct control_message message = {CONTROL_PROBES, STREAM, command,
	                                  .probes = {duration, named != 0, {named}}};

	probe_grants_set(&grants, &message);
}

/* The file is one that the process has not mapped, so nothing in it changes. */
static int ask_for(uint32_t streams, pid_t tid)
{
	struct uprobe_request request = {0, tid, streams};
	AUTO_CLOSE int file = open("/bin/sh", O_RDONLY);
	AUTO_CLOSE int event = -1;
	int ends[2], answer;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	ck_assert_int_eq(packet_send(ends[0], &request, sizeof(request), file), 0);
	ck_assert_int_eq(uprobes_serve(ends[1], &grants), 0);
	ck_assert_int_eq(packet_receive(ends[0], &answer, sizeof(answer), &event), 0);
	ck_assert_int_eq(event >= 0, answer == 0);
	close(ends[0]);
	close(ends[1]);
	/* Without root, a request that is granted gets as far as the kernel. */
	return answer == -EACCES && geteuid() != 0 ? 0 : answer;
}

static int ask(pid_t tid)
{
	return ask_for(1U << STREAM, tid);
}

START_TEST(only_a_process_of_a_running_capture_is_probed)
{
	pid_t named = start_child(), bystander = start_child();

	ck_assert_int_eq(ask_for(UINT32_MAX, named), -UPROBE_CAPTURE_ENDED);
	grant(named, 0, MINUTE);
	ck_assert_int_eq(ask(named), 0);
	ck_assert_int_eq(ask_for(UINT32_MAX, bystander), -UPROBE_NOT_SELECTED);
	ck_assert_int_eq(ask(0), -ESRCH);
	ck_assert_int_eq(ask(-1), -ESRCH);
	grant(0, 0, 0);
	ck_assert_int_eq(ask_for(UINT32_MAX, named), -UPROBE_CAPTURE_ENDED);
}

START_TEST(a_grant_lapses_and_does_not_pass_to_a_later_process_with_the_id)
{
	pid_t named = start_child();

	grant(named, 0, MINUTE);
	grants.by_stream[STREAM].processes.items[0].start_time--;
	ck_assert_int_eq(ask(named), -UPROBE_NOT_SELECTED);
	grant(named, 0, MINUTE);
	grants.by_stream[STREAM].until -= HOUR;
	ck_assert_int_eq(ask(named), -UPROBE_CAPTURE_ENDED);
}

START_TEST(descendants_are_granted_only_with_a_command)
{
	pid_t command = start_command(), descendants[2];

	start_descendants(descendants);
	grant(command, 0, MINUTE);
	ck_assert_int_eq(ask(descendants[0]), -UPROBE_NOT_SELECTED);
	grant(0, command, MINUTE);
	ck_assert_int_eq(ask(descendants[1]), 0);
	ck_assert_int_eq(ask(command), 0);
	ck_assert_int_eq(ask(start_child()), -UPROBE_NOT_SELECTED);
}

START_TEST(a_descendant_stays_granted_when_its_parent_ends)
{
	pid_t command = start_command(), descendants[2];

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	grant(0, command, MINUTE);
	start_descendants(descendants);
	ck_assert_int_eq(ask(descendants[0]), 0);
	kill(command, SIGKILL);
	waitpid(command, NULL, 0);
	ck_assert_int_eq(ask(descendants[1]), 0);
}

UNIT_SUITE("uprobes", only_a_process_of_a_running_capture_is_probed,
           a_grant_lapses_and_does_not_pass_to_a_later_process_with_the_id,
           descendants_are_granted_only_with_a_command,
           a_descendant_stays_granted_when_its_parent_ends)

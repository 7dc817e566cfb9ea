/*
 * A PHP extension that logs the innermost function of the program's own at each signal of a CPU
 * timer, in the error log. A profiler that waits for the interpreter's next check for
 * interrupts, as Excimer does, charges a caller's work to the function that it calls next.
 */
#include <php.h>
#include <php_ini.h>

#include <fcntl.h>
#include <signal.h>
#include <time.h>

#undef snprintf /* PHP's own may allocate. */
#define PERIOD 2000000

static int samples = -1;

static void sample(int number)
{
	const zend_execute_data *frame = EG(current_execute_data);
	char line[512];

	while (frame && !(frame->func && ZEND_USER_CODE(frame->func->type)))
		frame = frame->prev_execute_data;
	if (!frame)
		return;
	const zend_op_array *code = &frame->func->op_array;
	int size = snprintf(line, sizeof(line), "%.200s%s%.200s 1\n",
	                    code->scope ? ZSTR_VAL(code->scope->name) : "", code->scope ? "::" : "",
	                    code->function_name ? ZSTR_VAL(code->function_name) : "{main}");
	(void)!write(samples, line, size);
}

/* In a worker, since a timer does not survive a fork. */
static PHP_RINIT_FUNCTION(timer)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN + 1};
	timer_t timer;

	if (samples >= 0)
		return SUCCESS;
	samples = open(INI_STR("error_log"), O_WRONLY | O_APPEND | O_CREAT, 0600);
	sigaction(event.sigev_signo, &(struct sigaction){{sample}, .sa_flags = SA_RESTART}, NULL);
	timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
	timer_settime(timer, 0, &(struct itimerspec){{0, PERIOD}, {0, PERIOD}}, NULL);
	return SUCCESS;
}

static zend_module_entry timer_module_entry = {STANDARD_MODULE_HEADER, "timer",
                                               .request_startup_func = PHP_RINIT(timer),
                                               .build_id = ZEND_MODULE_BUILD_ID};

ZEND_GET_MODULE(timer)

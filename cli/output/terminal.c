#include "output/terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

/* Switch to the alternate screen, hide the cursor and turn off wrapping; and undo all that. */
#define TAKE_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define RETURN_SCREEN "\033[0m\033[?7h\033[?25h\033[?1049l"
/* An escape sequence arrives all at once, so Esc followed by this much silence is the Esc key. */
#define SEQUENCE_WAIT (25 * MILLISECOND)

static const int leaving_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                      SIGTSTP, SIGSEGV, SIGBUS,  SIGABRT};

/* Static, because the signal handlers need them. */
static struct termios saved_mode, key_mode;
static struct sigaction saved_actions[ARRAY_LENGTH(leaving_signals)];

static void switch_to(const struct termios *mode, const char *screen)
{
	tcsetattr(STDIN_FILENO, TCSANOW, mode);
	/* If this fails the terminal is gone, and needs nothing. */
	if (write(STDOUT_FILENO, screen, strlen(screen)) < 0)
		return;
}

/* Restores the terminal and takes the signal's default action. Only SIGTSTP returns from that. */
static void pass_on(int number)
{
	int saved_errno = errno;
	struct sigaction ours;

	switch_to(&saved_mode, RETURN_SCREEN);
	sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
	raise(number);
	sigaction(number, &ours, NULL);
	switch_to(&key_mode, TAKE_SCREEN);
	errno = saved_errno;
}

static void interrupt_wait(int number)
{
}

void terminal_enter(void)
{
	tcgetattr(STDIN_FILENO, &saved_mode);
	key_mode = saved_mode;
	key_mode.c_lflag &= ~(ICANON | ECHO);
	key_mode.c_cc[VMIN] = 1;
	key_mode.c_cc[VTIME] = 0;
	for (size_t i = 0; i < ARRAY_LENGTH(leaving_signals); i++)
		sigaction(leaving_signals[i],
		          &(struct sigaction){.sa_handler = pass_on,
		                              .sa_flags = SA_NODEFER | SA_RESTART},
		          &saved_actions[i]);
	sigaction(SIGWINCH,
	          &(struct sigaction){.sa_handler = interrupt_wait, .sa_flags = SA_RESTART}, NULL);
	switch_to(&key_mode, TAKE_SCREEN);
}

void terminal_leave(void)
{
	switch_to(&saved_mode, RETURN_SCREEN);
	for (size_t i = 0; i < ARRAY_LENGTH(leaving_signals); i++)
		sigaction(leaving_signals[i], &saved_actions[i], NULL);
}

struct terminal_size terminal_size(void)
{
	struct winsize size = {0};

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return (struct terminal_size){size.ws_row ?: 24, size.ws_col ?: 80};
}

static int read_byte(int64_t timeout)
{
	struct pollfd input = {STDIN_FILENO, POLLIN};
	uint8_t byte;

	if (poll(&input, 1, timeout < 0 ? -1 : (timeout + MILLISECOND - 1) / MILLISECOND) <= 0)
		return KEY_NONE;
	return read(STDIN_FILENO, &byte, 1) == 1 ? byte : KEY_CLOSED;
}

static int read_sequence(void)
{
	static const struct {
		const char *text;
		enum key key;
	} sequences[] = {
		{"A", KEY_UP}, {"B", KEY_DOWN}, {"5~", KEY_PAGE_UP}, {"6~", KEY_PAGE_DOWN}};
	char text[16] = "";
	int byte = read_byte(SEQUENCE_WAIT);

	if (byte != '[' && byte != 'O')
		return KEY_ESCAPE;
	/* An escape sequence ends at the first byte that is '@' or higher. */
	for (size_t length = 0; length + 1 < sizeof(text); length++) {
		text[length] = byte = read_byte(SEQUENCE_WAIT);
		if (byte >= '@')
			break;
	}
	for (size_t i = 0; i < ARRAY_LENGTH(sequences); i++)
		if (text_equal(text, sequences[i].text))
			return sequences[i].key;
	return KEY_NONE;
}

int terminal_read_key(int64_t timeout)
{
	int byte = read_byte(timeout);

	if (byte == KEY_ESCAPE)
		return read_sequence();
	return byte == '\b' ? KEY_BACKSPACE : byte == '\r' ? KEY_ENTER : byte;
}

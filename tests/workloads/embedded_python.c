/* Python as a shared library, in a program whose name says nothing of it. */
#include <stdlib.h>

int Py_BytesMain(int count, char **arguments);

int main(int count, char **arguments)
{
	exit(Py_BytesMain(count, arguments));
}

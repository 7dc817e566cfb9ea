#include "ember/control.h"

#include "base/error.h"
#include "base/packet.h"

int control_send(int socket, const struct control_message *message, int fd)
{
	return packet_send(socket, message, sizeof(*message), fd);
}

int control_receive(int socket, struct control_message *message, int *fd)
{
	TRY(packet_receive(socket, message, sizeof(*message), fd));
	message->name[sizeof(message->name) - 1] = '\0';
	message->key[sizeof(message->key) - 1] = '\0';
	if (message->kind != CONTROL_PROBES)
		message->text[sizeof(message->text) - 1] = '\0';
	return 0;
}

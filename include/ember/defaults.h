/* Defaults that emberd and emberctl share. */
#pragma once

#define EMBER_DEFAULT_CONFIG "/etc/ember/emberd.conf"
#define EMBER_DEFAULT_SOCKET "/run/ember/emberd.sock"
#define EMBER_DEFAULT_DATA_DIR "/var/lib/ember"
#define EMBER_DEFAULT_PORT 7499
#define EMBER_DEFAULT_FREQUENCY 49
#define EMBER_DEFAULT_CAPTURE_FREQUENCY 99
#define EMBER_DEFAULT_CAPTURE_SECONDS 30

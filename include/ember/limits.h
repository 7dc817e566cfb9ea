/* The stated limits. Input past one is refused at once, or cut and marked. */
#pragma once

#define EMBER_MAX_FREQUENCY 999
#define EMBER_MAX_CAPTURE_SECONDS 3600
#define EMBER_MAX_CAPTURES 16
#define EMBER_MAX_CONNECTIONS 256
#define EMBER_MAX_REQUEST_HEAD 16384
#define EMBER_MAX_FRAMES 1024
#define EMBER_MAX_NAME 4096
#define EMBER_MAX_SELECTED_IDS 1024

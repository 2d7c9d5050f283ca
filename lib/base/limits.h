/* The largest rig that ctrld takes. docs/rig.md lists these for users. */
#pragma once

#define MAX_STATES 64 /* a set of states is one uint64_t */
#define MAX_INPUTS 32
#define MAX_SENSORS 128
#define MAX_DISTURBANCES 64
#define MAX_PARAMETERS 1024
#define MAX_CONSTRAINTS 256
#define MAX_NAME 48 /* bytes, with the terminator */
#define MAX_DELAY_TICKS 200
#define MIN_RATE 0.01 /* Hz */
#define MAX_RATE 100000.0

/* What a replay needs to have in common with its recording. All [setup]. */
#pragma once

/* A hash of the compiled tick and all that it calls: the same in ctrld and ctrlctl. */
const char *build_identity(void);

/* The instruction set for which vector kernels are chosen on this machine. */
const char *build_processor(void);

/* Replay data can be read only where this is the same. */
#define BUILD_LAYOUT_SIZE 64
const char *build_layout(char text[BUILD_LAYOUT_SIZE]);

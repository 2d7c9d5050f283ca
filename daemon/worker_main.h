/* The worker process: ctrld's own program, started again to host one controller. */
#pragma once

/* [setup] Returns the exit status. */
int worker_main(void);

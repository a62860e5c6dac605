/* Standard output that stops at its first failure. stdio alone drops the buffer that it could not
 * write and goes on with the next, which leaves a hole in the midst of the text. */
#ifndef CLI_STANDARD_OUTPUT_H
#define CLI_STANDARD_OUTPUT_H

/* Replaces stdout, unless it is a terminal. 0, or the exit status after a message. */
int standard_output_open(void);

/* `status`, or after a message that of a failure, if not all was written. */
int standard_output_finish(int status);

#endif

/* One line of progress on standard error, if that is a terminal and the work takes a while. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

/* Nothing is shown before this, nor in the second after it. */
void progress_start(void);

/* Does nothing but once a second. */
void progress_show(const char *line);

/* Call it before anything else is printed. Messages do so themselves. */
void progress_erase(void);

#endif

#ifndef RENDER_FORMAT_MARKUP_H
#define RENDER_FORMAT_MARKUP_H

#include <stdio.h>

/* Writes text from users or files so that it stays text in HTML or XML, attributes included. */
void print_markup(FILE *out, const char *text);

#endif

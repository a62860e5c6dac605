#include "render/format/markup.h"

#include <inttypes.h>

#include "base/text.h"
#include "render/format/spell.h"

void print_markup(FILE *out, const char *text)
{
    while (*text) {
        uint32_t c = 0;
        size_t length = text_decode(text, &c);
        char one[5] = "";
        memcpy(one, text, length ? length : 1);
        if (length == 1 && strchr("<>&\"'", *text))
            fprintf(out, "&#%" PRIu32 ";", c);
        else if (c == 0xfffe || c == 0xffff) /* XML forbids them */
            fputs("&#65533;", out);
        else
            print_safely(out, one);
        text += length ? length : 1;
    }
}

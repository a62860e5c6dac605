#include "daemon/common/words.h"

#include <inttypes.h>

#include "base/text.h"

void words_put(FILE *out, const char *word)
{
    fwrite(word, 1, strlen(word) + 1, out);
}

void words_put_number(FILE *out, uint64_t number)
{
    fprintf(out, "%" PRIu64 "%c", number, '\0');
}

const char *words_get(struct words *words)
{
    const char *word = words->next;
    const char *nul = words->broken ? NULL : memchr(word, '\0', (size_t)(words->end - word));
    if (!nul) {
        words->broken = true;
        return "";
    }
    words->next = nul + 1;
    return word;
}

uint64_t words_get_number(struct words *words, uint64_t most)
{
    uint64_t number;
    if (text_to_u64(words_get(words), &number) && number <= most)
        return number;
    words->broken = true;
    return 0;
}

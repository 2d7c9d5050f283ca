#include "lib/base/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define COMPARED 63
#define EDIT 4 /* the cost of an edit; a wrong case costs 1 */

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int table[COMPARED + 1][COMPARED + 1];
    for (int i = 0; i <= a_length; i++)
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                table[i][j] = EDIT * (i + j);
                continue;
            }
            int same_letter = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            int change = a[i - 1] == b[j - 1] ? 0 : same_letter ? 1 : EDIT;
            int best = smaller(table[i - 1][j - 1] + change,
                               EDIT + smaller(table[i - 1][j], table[i][j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = smaller(best, table[i - 2][j - 2] + EDIT);
            table[i][j] = best;
        }
    return table[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name, int length)
{
    length = smaller(length, COMPARED);
    int distance =
        edit_distance(suggestion->typed, (int)strnlen(suggestion->typed, COMPARED), name, length);
    if (suggestion->offered == 0 || distance < suggestion->distance) {
        suggestion->distance = distance;
        snprintf(suggestion->nearest, sizeof suggestion->nearest, "%.*s", length, name);
    }
    size_t used = strlen(suggestion->all);
    if (used + length + 8 < sizeof suggestion->all)
        snprintf(suggestion->all + used, sizeof suggestion->all - used, "%s%.*s", used ? ", " : "",
                 length, name);
    else if (suggestion->all[used - 1] != '.')
        snprintf(suggestion->all + used, sizeof suggestion->all - used, "...");
    suggestion->offered++;
}

void suggestion_offer_words(struct suggestion *suggestion, const char *words)
{
    while (*words) {
        size_t length = strcspn(words, " ");
        suggestion_offer(suggestion, words, (int)length);
        words += length + (words[length] == ' ');
    }
}

void suggestion_remedy(const struct suggestion *suggestion, struct error *error)
{
    if (suggestion->offered == 0)
        error_remedy(error, "there are none to choose from");
    else if (2 * suggestion->distance <= EDIT * (int)strnlen(suggestion->typed, COMPARED))
        error_remedy(error, "did you mean '%s'?", suggestion->nearest);
    else
        error_remedy(error, "the nearest is '%s', of: %s", suggestion->nearest, suggestion->all);
}

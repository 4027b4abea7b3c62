#include "base/source.h"

#include <stdio.h>

#include "base/text.h"

enum { WINDOW_BYTES = 100, MAX_CAUSE_BYTES = 1024 };

size_t source_start(const keel_source *source) {
    static const char MARK[] = "\xef\xbb\xbf";
    size_t length = sizeof MARK - 1;
    return source->size >= length && !memcmp(source->data, MARK, length) ? length : 0;
}

/* In UTF-8, every byte but the first of a character is 10xxxxxx. */
static bool starts_character(unsigned char byte) {
    return (byte & 0xc0) != 0x80;
}

static void show_line(text *out, const keel_source *source, size_t line_start, size_t offset) {
    const unsigned char *data = source->data;
    size_t start = offset - MIN(offset - line_start, WINDOW_BYTES), end = offset;
    while (end < source->size && end < offset + WINDOW_BYTES && data[end] != '\n' &&
           data[end] != '\r')
        end++;
    bool cut_end = end < source->size && data[end] != '\n' && data[end] != '\r';
    while (start < offset && !starts_character(data[start]))
        start++;
    while (cut_end && end > offset && !starts_character(data[end]))
        end--;

    text caret = text_new(out->mem);
    text_printf(out, "%s", start > line_start ? "..." : "");
    text_printf(&caret, "%s", start > line_start ? "   " : "");
    for (size_t at = start; at < end; at++) {
        bool is_tab = data[at] == '\t';
        text_append(out, data[at] < ' ' && !is_tab ? (const void *)"?" : &data[at], 1);
        if (at < offset && starts_character(data[at]))
            text_append(&caret, is_tab ? "\t" : " ", 1);
    }
    text_printf(out, "%s\n%s^", cut_end ? "..." : "", caret.data);
}

void source_fail_list(arena *mem, keel_status status, const keel_source *source, size_t offset,
                      const char *format, va_list args) {
    const unsigned char *data = source->data;
    size_t line_start = source_start(source), line = 1, column = 1;
    offset = MAX(MIN(offset, source->size), line_start);
    for (size_t at = line_start; at < offset; at++) {
        column += starts_character(data[at]);
        if (data[at] == '\n' ||
            (data[at] == '\r' && (at + 1 == source->size || data[at + 1] != '\n'))) {
            line_start = at + 1;
            line++;
            column = 1;
        }
    }

    char cause[MAX_CAUSE_BYTES];
    vsnprintf(cause, sizeof cause, format, args);
    text shown = text_new(mem);
    show_line(&shown, source, line_start, offset);
    arena_fail(mem, status, "%s:%zu:%zu: error: %s\n%s", source->name ? source->name : "<source>",
               line, column, cause, shown.data);
}

void source_fail(arena *mem, const keel_source *source, size_t offset, const char *format, ...) {
    va_list args;
    va_start(args, format);
    source_fail_list(mem, KEEL_BAD_INPUT, source, offset, format, args);
}

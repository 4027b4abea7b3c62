/* keel-plan's command line. */
#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "plan.h"
#include "tool/file.h"

static const char USAGE[] =
    "keel-plan finds the quickest arrays of cards within a budget, at each precision.\n"
    "\n"
    "usage: keel-plan [CATALOGUE.csv] [OPTION...]\n"
    "\n"
    "  --budget PRICE          the most to spend, in the catalogue's currency\n"
    "  --power WATTS           the most that the cards may draw\n"
    "  --memory GB             the least memory, over all cards\n"
    "  --cards N               the most cards (default 8)\n"
    "  --intensity X           FLOPs per byte of the work, so that bandwidth counts\n"
    "  --top N                 how many arrays to give for each precision (default 3)\n"
    "  --decimal point|comma   the catalogue's decimal mark, if its numbers leave a doubt\n"
    "  --json                  print JSON\n"
    "  --print-catalogue       print the built-in catalogue, whose prices are examples, to edit\n"
    "  --version               print the version\n"
    "\n"
    "example: keel-plan --budget 5000 --power 1500 --memory 48\n";

static const unsigned char SHIPPED[] = {
#include "cards.inc"
};

enum { DEFAULT_CARDS = 8, DEFAULT_TOP = 3, MAX_CATALOGUE_BYTES = 4 << 20 };

typedef struct options {
    const char *path;
    limits wanted;
    char decimal_mark;
    bool json, help, version, print_catalogue;
} options;

/* The catalogue's ways of writing a number hold here too, but for those that leave a doubt. */
static double parse_amount(const char *flag, const char *text, figure kind) {
    number found = number_read(text, kind);
    double value = isnan(found.with_point) ? found.with_comma : found.with_point;
    if (!isnan(found.with_comma) && value != found.with_comma)
        fail(EXIT_BAD_USAGE, "--%s is '%s', which may be %g or %g; leave out the thousands mark",
             flag, text, value, found.with_comma);
    if (!(value > 0 || (value == 0 && kind == FIGURE_MEMORY)))
        fail(EXIT_BAD_USAGE, "--%s takes a number above 0, not '%s'", flag, text);
    return value;
}

static double parse_plain(const char *flag, const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value > 0))
        fail(EXIT_BAD_USAGE, "--%s takes a number above 0, not '%s'", flag, text);
    return value;
}

static uint32_t parse_count(const char *flag, const char *text, uint32_t most) {
    double value = parse_plain(flag, text);
    if (value > most || value != floor(value))
        fail(EXIT_BAD_USAGE, "--%s takes a whole number from 1 to %u, not '%s'", flag, most, text);
    return (uint32_t)value;
}

static char parse_mark(const char *text) {
    if (strcmp(text, "point") && strcmp(text, "comma"))
        fail(EXIT_BAD_USAGE, "--decimal takes point or comma, not '%s'", text);
    return strcmp(text, "point") ? ',' : '.';
}

static options parse_options(int argc, char **argv) {
    static const struct option FLAGS[] = {
        {"budget", required_argument, NULL, 'b'},    {"power", required_argument, NULL, 'p'},
        {"memory", required_argument, NULL, 'm'},    {"cards", required_argument, NULL, 'c'},
        {"intensity", required_argument, NULL, 'i'}, {"top", required_argument, NULL, 't'},
        {"decimal", required_argument, NULL, 'd'},   {"json", no_argument, NULL, 'j'},
        {"print-catalogue", no_argument, NULL, 'P'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},         {0},
    };
    options opts = {.wanted = {.budget = INFINITY,
                               .power_w = INFINITY,
                               .flops_per_byte = INFINITY,
                               .cards = DEFAULT_CARDS,
                               .top = DEFAULT_TOP}};
    limits *wanted = &opts.wanted;
    for (int code; (code = getopt_long(argc, argv, "h", FLAGS, NULL)) != -1;)
        switch (code) {
        case 'b': wanted->budget = parse_amount("budget", optarg, FIGURE_PRICE); break;
        case 'p': wanted->power_w = parse_amount("power", optarg, FIGURE_POWER); break;
        case 'm': wanted->memory_gb = parse_amount("memory", optarg, FIGURE_MEMORY); break;
        case 'c': wanted->cards = parse_count("cards", optarg, MAX_CARDS); break;
        case 'i': wanted->flops_per_byte = parse_plain("intensity", optarg); break;
        case 't': wanted->top = parse_count("top", optarg, MAX_TOP); break;
        case 'd': opts.decimal_mark = parse_mark(optarg); break;
        case 'j': opts.json = true; break;
        case 'P': opts.print_catalogue = true; break;
        case 'v': opts.version = true; break;
        case 'h': opts.help = true; break;
        default: fail(EXIT_BAD_USAGE, "see keel-plan --help");
        }
    if (argc - optind > 1)
        fail(EXIT_BAD_USAGE, "it takes one catalogue, and '%s' is a second", argv[optind + 1]);
    opts.path = argv[optind];
    return opts;
}

static catalogue load_catalogue(const options *opts) {
    if (!opts->path)
        return catalogue_read("the built-in catalogue", (const char *)SHIPPED, sizeof SHIPPED, '.');
    keel_error error;
    file_contents file;
    must(file_read(opts->path, MAX_CATALOGUE_BYTES, &file, &error), &error);
    catalogue list =
        catalogue_read(opts->path, (const char *)file.data, file.size, opts->decimal_mark);
    file_release(&file);
    return list;
}

static void make_plan(const options *opts) {
    plan found = {load_catalogue(opts), .wanted = opts->wanted};
    for (tier level = 0; level < TIER_COUNT; level++)
        search_best(&found.list, &found.wanted, level, &found.best[level]);
    if (!found.best[TIER_F32].count)
        fail(EXIT_BAD_INPUT,
             "no array of at most %u cards fits; raise --budget, --power or --cards, or lower "
             "--memory, which is in GB",
             found.wanted.cards);
    (opts->json ? report_json : report_print)(&found);

    for (tier level = 0; level < TIER_COUNT; level++)
        search_release(&found.best[level]);
    catalogue_release(&found.list);
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
    options opts = parse_options(argc, argv);
    if (opts.help)
        fputs(USAGE, stdout);
    else if (opts.version)
        puts("keel-plan " KEEL_VERSION);
    else if (opts.print_catalogue)
        fwrite(SHIPPED, 1, sizeof SHIPPED, stdout);
    else
        make_plan(&opts);
    if (fflush(stdout) || ferror(stdout))
        fail(EXIT_BAD_INPUT, "cannot write the standard output: %s", strerror(errno));
    return EXIT_DONE;
}

/* The time of a whole process, from its start to its end, with one small result in between. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

enum { ROUNDS = 15, COUNT = 256 };

static char *const CUDA_COMMAND[] = {BUILD_DIR "/bench/first_result", NULL};
static char *const KEEL_COMMAND[] = {(BUILD_DIR "/keel"),
                                     "run",
                                     (SOURCE_DIR "/examples/saxpy.wgsl"),
                                     "x=iota:256",
                                     "y=iota:256",
                                     "a=2",
                                     "--threads",
                                     "256",
                                     "--device",
                                     "gpu",
                                     "--print",
                                     "y",
                                     NULL};

static void check_output(const char *program, FILE *output) {
    rewind(output);
    char word[64];
    int count = 0;
    while (fscanf(output, "%63s", word) == 1 && strtod(word, NULL) == 3.0 * count)
        count++;
    if (count != COUNT)
        die("%s printed a wrong value at index %d", program, count);
}

static double time_process(char *const *command) {
    FILE *output = tmpfile();
    if (!output)
        die("cannot make a temporary file");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

    pid_t child;
    int status = 0;
    double start = now_seconds();
    if (posix_spawn(&child, command[0], &actions, NULL, command, environ) ||
        waitpid(child, &status, 0) != child || status)
        die("%s failed", command[0]);
    double seconds = now_seconds() - start;

    check_output(command[0], output);
    posix_spawn_file_actions_destroy(&actions);
    fclose(output);
    return seconds;
}

void compare_first_result(void) {
    double cuda[ROUNDS], keel[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        cuda[round] = time_process(CUDA_COMMAND);
        keel[round] = time_process(KEEL_COMMAND);
    }
    double cuda_seconds = median(cuda, ROUNDS), keel_seconds = median(keel, ROUNDS);
    printf("| measure | CUDA, ms | keel, ms | keel's speed |\n|---|---|---|---|\n"
           "| whole process to first result | %.1f | %.1f | %.1f |\n",
           cuda_seconds * 1e3, keel_seconds * 1e3, cuda_seconds / keel_seconds);
}

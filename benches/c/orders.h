// The timed programs' side of benches/src/host/job.rs: each PE takes orders from a socket, and answers with seconds.
// Between orders it sleeps, so that two jobs can take turns on the same cores.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

struct order {
    char operation[32];
    /// Time the hand-written version, not the library's call. If there is none, the answer is NAN.
    int bare;
    /// The bytes of one message, and how far its source is out of alignment.
    size_t bytes, skew;
    long iterations;
};

static inline void require(bool holds, const char *subject, const char *complaint) {
    if (holds) return;
    fprintf(stderr, "%s: %s\n", subject, complaint);
    exit(1);
}

static inline double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/// Carries out orders until the socket closes.
static inline void serve(const char *path, double (*carry_out)(const struct order *)) {
    struct sockaddr_un address = {AF_UNIX, ""};
    require(strlen(path) < sizeof address.sun_path, path, "the path is too long for a socket");
    strcpy(address.sun_path, path);
    const int link = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(link, (struct sockaddr *)&address, sizeof address) == 0, path, "cannot connect");
    FILE *orders = fdopen(link, "r");
    struct order next;
    while (fscanf(orders, "%31s %d %zu %zu %ld", next.operation, &next.bare, &next.bytes, &next.skew, &next.iterations) == 5) {
        dprintf(link, "%.9f\n", carry_out(&next));
    }
    fclose(orders);
}

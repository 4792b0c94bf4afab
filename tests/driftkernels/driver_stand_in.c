/* Answers as NVIDIA's driver would for the machine in the variable STAND_IN: the error with which it starts,
   its CUDA version, and each card's compute capability, as in "0 12040 70 86". */
#include <stdio.h>
#include <stdlib.h>

static int number(int at) {
    char *rest = getenv("STAND_IN");
    while (at--) strtol(rest, &rest, 10);
    return strtol(rest, &rest, 10);
}

int cuInit(int flags) { return number(0); }

int cuDriverGetVersion(int *version) { return *version = number(1), 0; }

int cuDeviceGetCount(int *count) {
    for (*count = 0; number(2 + *count);) ++*count;
    return 0;
}

int cuDeviceGetName(char *name, int room, int device) { return snprintf(name, room, "Card %d", device), 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? number(2 + device) / 10 : attribute == 76 ? number(2 + device) % 10 : 0;
    return 0;
}

// C simulation: calls the kernels as functions, and compares their results with Python's. Run it in this folder.
#include "kernels.h"

#define START(kernel) kernel
#include "program.h"

int main() {
    Device device;
    return conclude(check, device);
}

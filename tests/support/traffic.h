// Counts the bytes that kernels move to and from global memory in C simulation, and those that miss every buffer.
// Build with -fsanitize=thread, but link without: these functions stand in for its library, and so see each access.
#include <sys/wait.h>
#include <unistd.h>

#include "buffers.h"

#define UNWATCHED __attribute__((no_sanitize_thread))

namespace traffic {
const i64 GAP = 1 << 16, ARENA = 1 << 28;
u8 arena[ARENA];
enum : u8 { NOTHING, DATA, RECORD };
u8 holds[ARENA];
i64 used = GAP, moved, strayed;
bool in_kernel;

UNWATCHED void see(void* address, i64 size) {
    const i64 at = static_cast<u8*>(address) - arena;
    if (!in_kernel || at < 0 || at >= ARENA) return;
    moved += size * (holds[at] == DATA);
    strayed += size * (holds[at] == NOTHING || holds[at + size - 1] == NOTHING);
}

struct Board : Device {
    void finish() override {
        in_kernel = false;
        Device::finish();
    }
    void upload(Buffer& buffer) override {
        if (!buffer.memory) {
            buffer.memory = arena + used;
            std::memset(holds + used, &buffer == &buffers[0] ? RECORD : DATA, buffer.size);
            used += (buffer.size / GAP + 2) * GAP;
        }
        std::memcpy(buffer.memory, buffer.host.data(), buffer.size);
    }
    void download(Buffer& buffer) override { std::memcpy(buffer.host.data(), buffer.memory, buffer.size); }
};

// In a process of its own, so that a crash or a hang fails one design.
void run(const char* folder, bool check(Device&)) {
    std::cout << "design " << folder << std::endl;
    if (fork() == 0) {
        Board board;
        alarm(30);
        if (chdir(folder) == 0) conclude(check, board);
        std::cout << "moved: " << moved << "\nstrayed: " << strayed << std::endl;
        _exit(0);
    }
    wait(nullptr);
}
}

#define START(kernel) traffic::in_kernel = true, kernel
#define HOOK(name, size) extern "C" UNWATCHED void __tsan_##name(void* address) { traffic::see(address, size); }
#define HOOKS(size) HOOK(read##size, size) HOOK(write##size, size)
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
extern "C" UNWATCHED void __tsan_read_range(void* address, long size) { traffic::see(address, size); }
extern "C" UNWATCHED void __tsan_write_range(void* address, long size) { traffic::see(address, size); }
extern "C" UNWATCHED void __tsan_init() {}
extern "C" UNWATCHED void __tsan_vptr_update(void*, void*) {}
extern "C" UNWATCHED unsigned char __tsan_atomic8_load(const volatile void* at, int) { return *(const volatile u8*)at; }

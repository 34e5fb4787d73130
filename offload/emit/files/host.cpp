// Runs the sample call through OpenCL 1.2, and compares its results with Python's. Run it in this folder:
//     ./host IMAGE
// IMAGE is an .aocx or .xclbin file, or the .cl source for a device that compiles it.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <map>

#include "buffers.h"

static void require(cl_int status, const std::string& what) {
    if (status != CL_SUCCESS) throw std::runtime_error(what + " failed: OpenCL error " + std::to_string(status));
}

// The first accelerator, which is what boards and their emulators are. Its objects last until the program ends.
class Board : public Device {
public:
    explicit Board(const std::string& image) {
        cl_platform_id platforms[16];
        cl_uint count = 0;
        require(clGetPlatformIDs(16, platforms, &count), "listing the platforms");
        cl_int status = CL_DEVICE_NOT_FOUND;
        for (cl_uint k = 0; k < std::min(count, 16u) && status != CL_SUCCESS; k++) {
            status = clGetDeviceIDs(platforms[k], CL_DEVICE_TYPE_ACCELERATOR, 1, &id, nullptr);
        }
        require(status, "finding an FPGA");
        context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
        require(status, "opening the device");
        load(image);
    }

    // Each kernel of a launch has a queue of its own, or those joined by a channel would wait for each other.
    template <typename... Values>
    void start(const std::string& name, Values... values) {
        cl_int status = CL_SUCCESS;
        cl_kernel& kernel = kernels[name];
        if (!kernel) kernel = clCreateKernel(program, name.c_str(), &status);
        require(status, "finding " + name);
        cl_uint position = 0;
        // An `Argument` is just its cl_mem.
        for (cl_int set : {CL_SUCCESS, clSetKernelArg(kernel, position++, sizeof values, &values)...}) {
            require(set, "passing an argument to " + name);
        }
        cl_command_queue own = queue(started++);
        // XRT picks a buffer's memory bank when the buffer first becomes an argument, so it is filled only now.
        for (Buffer* buffer : unfilled) {
            cl_mem memory = static_cast<cl_mem>(buffer->memory);
            status = clEnqueueWriteBuffer(own, memory, CL_TRUE, 0, buffer->size, buffer->host.data(), 0, nullptr, nullptr);
            require(status, "copying to the device");
        }
        unfilled.clear();
        require(clEnqueueTask(own, kernel, 0, nullptr, nullptr), "starting " + name);
        require(clFlush(own), "starting " + name);
    }

    void finish() override {
        Device::finish();
        for (; started > 0; started--) require(clFinish(queues[started - 1]), "running a kernel");
    }

protected:
    void upload(Buffer& buffer) override {
        cl_int status = CL_SUCCESS;
        const size_t size = std::max<i64>(buffer.size, 1);
        if (!buffer.memory) buffer.memory = clCreateBuffer(context, CL_MEM_READ_WRITE, size, nullptr, &status);
        require(status, "allocating a buffer");
        if (buffer.size > 0) unfilled.push_back(&buffer);
    }

    void download(Buffer& buffer) override {
        if (buffer.size == 0) return;
        cl_mem memory = static_cast<cl_mem>(buffer.memory);
        void* host = buffer.host.data();
        require(clEnqueueReadBuffer(queue(0), memory, CL_TRUE, 0, buffer.size, host, 0, nullptr, nullptr), "copying back");
    }

private:
    void load(const std::string& image) {
        const Bytes content = read_file(image);
        const size_t size = content.size();
        const unsigned char* binary = content.data();
        const char* source = reinterpret_cast<const char*>(binary);
        cl_int status;
        if (image.size() > 3 && image.substr(image.size() - 3) == ".cl") {
            program = clCreateProgramWithSource(context, 1, &source, &size, &status);
        } else {
            program = clCreateProgramWithBinary(context, 1, &id, &size, &binary, nullptr, &status);
        }
        require(status, "loading " + image);
        require(clBuildProgram(program, 1, &id, "", nullptr, nullptr), "building " + image);
    }

    cl_command_queue queue(size_t number) {
        while (queues.size() <= number) {
            cl_int status;
            queues.push_back(clCreateCommandQueue(context, id, 0, &status));
            require(status, "making a queue");
        }
        return queues[number];
    }

    cl_device_id id;
    cl_context context;
    cl_program program;
    std::map<std::string, cl_kernel> kernels;
    std::vector<cl_command_queue> queues;
    std::vector<Buffer*> unfilled;
    size_t started = 0;
};

#define START(kernel) [&](auto... values) { static_cast<Board&>(device).start(#kernel, values...); }
#include "program.h"

int main(int count, char** arguments) {
    if (count != 2) {
        std::cerr << "usage: " << arguments[0] << " IMAGE\n";
        return 2;
    }
    try {
        Board board(arguments[1]);
        return conclude(check, board);
    } catch (const std::runtime_error& error) {
        std::cerr << error.what() << "\n";
        return 2;
    }
}

// The code that launches get on NVIDIA. The stand-in driver takes each launch, and ptxas assembles its PTX.
#pragma once

#include "targets/judges.hpp"

namespace lathe::test {

/// It collects the PTX of everything that is compiled while it lives.
class Dump {
public:
    [[nodiscard]] std::vector<std::string> modules() const {
        std::vector<std::string> found;
        for (const auto& file : std::filesystem::directory_iterator(folder_.folder()))
            if (file.path().extension() == ".ptx") found.push_back(read_file(file.path()));
        return found;
    }

private:
    TemporaryFile folder_;
    Setting dumping_{"LATHE_DUMP", folder_.folder()};
};

struct Compiled {
    std::string ptx;
    std::string sass;
};

/// `launch` must compile one kernel, on the device of this capability that it is given.
template <std::invocable<const Device&> Launch>
Compiled code_of(Launch launch, const std::string& capability = "90") {
    const Dump dump;
    const Setting chip("LATHE_SIM_SM", capability);
    launch(Device{"cuda:0"});
    const std::vector<std::string> modules = dump.modules();
    REQUIRE(modules.size() == 1);
    const TemporaryFile ptx(modules.front());
    const TemporaryFile cubin;
    const std::string architecture = "sm_" + capability + (capability == "90" ? "a" : "");
    require_success({judge("PTXAS"), "--gpu-name", architecture, ptx.path(), "-o", cubin.path()});
    return {modules.front(), run_program({judge("NVDISASM"), "-c", cubin.path()}).output};
}

inline int count(const std::string& text, const std::string& part) {
    int found = 0;
    for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
    return found;
}

/// How often it occurs in code for sm_90, apart from in the gate with which every kernel starts.
inline int count_past_gate(const Compiled& code, std::string Compiled::* form, const std::string& part) {
    static const Compiled gate =
        code_of([](const Device& gpu) { gpu.launch(Kernel{"gate", [] {}}, Grid{1, 1}); });
    return count(code.*form, part) - count(gate.*form, part);
}
inline int in_sass(const Compiled& code, const std::string& part) {
    return count_past_gate(code, &Compiled::sass, part);
}
inline int in_ptx(const Compiled& code, const std::string& part) {
    return count_past_gate(code, &Compiled::ptx, part);
}

} // namespace lathe::test

// Links a kernel's object file into this process, with ORC.
#include "support/settings.hpp"
#include "targets/cpu/cpu_target.hpp"
#include "targets/cpu/host.hpp"
#include "targets/cpu/shared_object.hpp"

#include <lathe/error.hpp>

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <dlfcn.h>

namespace lathe::detail {
namespace {

namespace orc = llvm::orc;

void require(llvm::Error error) {
    if (error) throw CompileError("cannot link a kernel for the CPU: " + llvm::toString(std::move(error)));
}

template <std::movable T>
T require(llvm::Expected<T> result) {
    require(result.takeError());
    return std::move(*result);
}

class HostFunctions final : public orc::DefinitionGenerator {
    llvm::Error tryToGenerate(orc::LookupState&, orc::LookupKind, orc::JITDylib& library,
                              orc::JITDylibLookupFlags, const orc::SymbolLookupSet& wanted) override {
        orc::SymbolMap found;
        for (const auto& [name, flags] : wanted)
            if (void* address = host_function((*name).str().c_str()))
                found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
        return found.empty() ? llvm::Error::success()
                             : library.define(orc::absoluteSymbols(std::move(found)));
    }
};

} // namespace

/// Each kernel has a session of its own, so kernels share no lock, and a fork finds none held.
struct HostCode::Linked {
    Linked() = default;
    Linked(const Linked&) = delete;
    Linked& operator=(const Linked&) = delete;
    ~Linked() { llvm::consumeError(session.endSession()); }

    orc::ExecutionSession session{require(orc::SelfExecutorProcessControl::Create())};
    orc::ObjectLinkingLayer linker{session};
};

HostCode::HostCode(const Code& code) {
    if (const std::string folder = path_setting("LATHE_LINES"); !folder.empty()) {
        library_ = open_as_library(code, folder);
        function_ = reinterpret_cast<CpuEntry>(dlsym(library_.get(), code.entry.c_str()));
        scratch_bytes_ = reinterpret_cast<decltype(scratch_bytes_)>(
            dlsym(library_.get(), (code.entry + scratch_function_suffix).c_str()));
        return;
    }
    linked_ = std::make_unique<Linked>();
    orc::ExecutionSession& session = linked_->session;
    orc::JITDylib& library = session.createBareJITDylib("kernel");
    library.addGenerator(std::make_unique<HostFunctions>());
    require(linked_->linker.add(library, llvm::MemoryBuffer::getMemBufferCopy(code.native)));
    function_ = require(session.lookup({&library}, code.entry)).getAddress().toPtr<CpuEntry>();
    scratch_bytes_ = require(session.lookup({&library}, code.entry + scratch_function_suffix))
                         .getAddress()
                         .toPtr<decltype(scratch_bytes_)>();
}

HostCode::~HostCode() = default;

std::size_t HostCode::scratch_bytes(const CpuGrid& grid, std::size_t shared_block_bytes) const {
    return scratch_bytes_(&grid) + shared_block_bytes;
}

} // namespace lathe::detail

// The scoreboard's count of a hot path, on listings whose answer can be read by eye.
#include "listings/hot_path.hpp"

#include "support/catch.hpp"

#include <sstream>

using namespace lathe::bench;

namespace {

/// Puts lines in nvdisasm's form. One that ends in a colon is a label.
Listing listing_of(const std::string& lines) {
    std::istringstream stream(lines);
    std::string text;
    for (std::string line; std::getline(stream >> std::ws, line);)
        text += line.ends_with(':') ? line + '\n' : "/*0000*/ " + line + " ;\n";
    return read_sass(text);
}

} // namespace

TEST_CASE("a guard, a scalar tail and a report are not hot") {
    const Listing listing = listing_of(R"(
        @P0 EXIT
        @P1 BRA `(.L_tail)
        LDG.E.128 R4, desc[UR4][R2.64]
        @P2 BRA `(.L_failed)
        STG.E.128 desc[UR4][R8.64], R4
        EXIT
        .L_tail:
        LDG.E.64 R4, desc[UR4][R2.64]
        STG.E.64 desc[UR4][R8.64], R4
        @P3 EXIT
        LDG.E.64 R4, desc[UR4][R2.64+0x8]
        STG.E.64 desc[UR4][R8.64+0x8], R4
        EXIT
        .L_failed:
        ATOMG.E.EXCH.STRONG.GPU PT, R0, desc[UR4][R10.64], R1
        STG.E.128 desc[UR4][R10.64], R12
        STG.E.128 desc[UR4][R10.64+0x10], R16
        EXIT)");
    const HotPath path = hot_path(listing, {Unit::stored_bytes});
    CHECK(path.length == 6);
    CHECK(path.work == 16);
    CHECK(loads_in_flight(path).bytes == 16);
}

TEST_CASE("an unrolled loop wins over its remainder, and is measured for the same work") {
    const std::string remainder = R"(
        .L_rest:
        LDG.E R4, desc[UR4][R2.64]
        FADD R0, R0, R4
        @P0 BRA `(.L_rest)
        EXIT)";
    const Listing unrolled = listing_of(R"(
        .L_main:
        LDG.E R4, desc[UR4][R2.64]
        LDG.E R5, desc[UR4][R2.64+0x4]
        FADD R0, R0, R4
        FADD R0, R0, R5
        @P0 BRA `(.L_main))" + remainder);
    const Listing rolled = listing_of(remainder);
    const HotPath twice = hot_path(unrolled, loop_of(Unit::additions));
    const HotPath once = hot_path(rolled, loop_of(Unit::additions));
    CHECK(twice.length == 5);
    CHECK(once.length_for(twice) == 6);
    CHECK(loads_in_flight(twice).loads == 2);
    CHECK(loads_in_flight(once).loads == 1);
    CHECK_THROWS(hot_path(rolled, loop_of(Unit::barriers)));
}

TEST_CASE("a guarded load is hot, and a division's slow path is not") {
    const Listing listing = listing_of(R"(
        @P0 BRA `(.L_loaded)
        LDG.E R4, desc[UR4][R2.64]
        .L_loaded:
        @P1 BRA `(.L_fast)
        CALL.REL.NOINC `($divide)
        BRA `(.L_store)
        .L_fast:
        MUFU.RCP R5, R4
        FFMA R6, R4, R5, -1
        FADD R6, -R6, -RZ
        FFMA R4, R5, R6, R5
        .L_store:
        STG.E desc[UR4][R8.64], R4
        EXIT
        $divide:
        RET.REL.NODEC R2 `(k))");
    CHECK(hot_path(listing, {Unit::stored_bytes}).length == 9);
}

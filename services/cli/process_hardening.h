#pragma once

// Process-wide settings that keep templates and keys out of locations that erasure cannot purge.
namespace whorl::command_line {

// Overwrites heap blocks as they are freed, so that erased data does not remain in memory. Must be
// called before any thread is started.
void EnableFreedMemoryWiping();

// Excludes all memory from core dumps, which would write templates and keys to disk in plaintext.
// Unlike RLIMIT_CORE, this also applies to core dumps that are piped to a program.
void ExcludeMemoryFromCoreDumps();

}  // namespace whorl::command_line

#pragma once

// What the store holds for each tenant. docs/contributors/server.md has the keys and values.

namespace sotd::server::shelves {

inline constexpr const char* kFrames = "frame";
inline constexpr const char* kVariants = "variant";
inline constexpr const char* kResumeCode = "resume";
inline constexpr const char* kGraphs = "graph";
inline constexpr const char* kReplayPlans = "replay";
inline constexpr const char* kNativePlans = "native";
inline constexpr const char* kKernels = "kernel";
inline constexpr const char* kObjects = "object";
inline constexpr const char* kCompileTimes = "time";
inline constexpr const char* kCode = "code";
inline constexpr const char* kInferences = "inference";

}  // namespace sotd::server::shelves

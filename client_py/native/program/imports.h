#pragma once

namespace sotd::native {

// Where a loaded library keeps the address of a function that it imports, or null if it has no such
// import. This shows which definition it was bound to, where several libraries have one. The slot
// may lead to the loader until the function's first call.
void* const* FindImport(const char* library, const char* function);

}  // namespace sotd::native

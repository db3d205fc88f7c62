// An instruction is in a loop if it can reach itself. Backward jumps would not tell: a handler that
// was moved to the end of the code jumps backward too.
#include <array>

#include "translator/bytecode/flow.h"

namespace sotd::bytecode {
namespace {

std::array<int, 3> EdgesFrom(const std::vector<Instruction>& instructions, int index) {
  const Instruction& instruction = instructions[index];
  return {FallsThrough(instruction) ? index + 1 : kNoTarget,
          CanJump(instruction) ? instruction.target : kNoTarget,
          instruction.handler ? instruction.handler->target : kNoTarget};
}

}  // namespace

// The path-based search for strongly connected components, without recursion.
void MarkLoops(std::vector<Instruction>& instructions) {
  constexpr int kUnseen = -1;
  constexpr int kFinished = -2;
  struct Visit {
    int index;
    size_t next_edge;
  };
  std::vector<Visit> path;
  std::vector<int> open;   // Seen, but in no finished component.
  std::vector<int> roots;  // Places in `open` where a component may begin.
  std::vector<int> place(instructions.size(), kUnseen);

  const auto enter = [&](int index) {
    instructions[index].in_loop = false;
    place[index] = static_cast<int>(open.size());
    roots.push_back(place[index]);
    open.push_back(index);
    path.push_back({index, 0});
  };

  for (enter(0); !path.empty();) {
    const int index = path.back().index;
    const std::array<int, 3> edges = EdgesFrom(instructions, index);
    if (path.back().next_edge < edges.size()) {
      const int to = edges[path.back().next_edge++];
      if (to == kNoTarget || place[to] == kFinished) continue;
      if (to == index) instructions[index].in_loop = true;
      if (place[to] == kUnseen) enter(to);
      while (roots.back() > place[to]) roots.pop_back();
      continue;
    }
    path.pop_back();
    if (roots.back() != place[index]) continue;
    const size_t root = roots.back();
    roots.pop_back();
    for (size_t i = root; i < open.size(); ++i) {
      instructions[open[i]].in_loop |= open.size() - root > 1;
      place[open[i]] = kFinished;
    }
    open.resize(root);
  }
}

}  // namespace sotd::bytecode

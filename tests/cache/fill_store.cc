// fill_store FILE COUNT BYTES: puts COUNT entries "key0", "key1"... on the shelf "code". The value
// of each is the last digit of its number, BYTES times. This also made the files in fixtures/.

#include <string>

#include "cache/store.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  sotd::cache::Store store({.file = std::filesystem::path(argv[1])});
  for (int i = 0; i < std::stoi(argv[2]); ++i) {
    const std::string number = std::to_string(i);
    store.Put({"code", "key" + number}, std::string(std::stoul(argv[3]), number.back()));
  }
  return store.health().problem.empty() ? 0 : 1;
}

#include "translator/bytecode/instruction.h"

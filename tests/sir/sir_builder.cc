// Lets tests/support/graphs.py drive a Builder over standard input and output.
//
// A frame is a tag, a 32-bit length and that many bytes. Each command gets one frame in reply:
//   B  a v1.Graph, for its modes: begins a graph
//   T  a v1.TensorMeta, and S, a v1.Constant: add an input, and give its number
//   A  a v1.Graph.Symbol: likewise
//   P  a v1.Constant: the state of mixed precision at entry
//   Z  a v1.LeafCall of +, *, //, < or == on two sizes: gives a v1.Size, or "1" for true
//   K  a v1.Argument: gives the contents of that value, as v1.Argument.Items
//   C  a v1.LeafCall: gives R and the op as JSON, or E and the status. Before that, the tool may
//      send an I frame with an inference request, which has to be answered.
//   M  a v1.Argument: gives the v1.TensorMeta of that value
//   L  nothing: gives the names of the leaves that have rules
//   D  a v1.Declaration: gives E and the status, if no call of that op can be inferred
//   F  a v1.Graph, for its outputs: gives the graph, inputs, dump and guards as JSON

#include <cstdint>
#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "sotd/v1/sir.pb.h"
#include "translator/ops/op_set.h"
#include "translator/sir/builder.h"
#include "translator/sir/inference/safety.h"

namespace sotd::sir {
namespace {

struct Frame {
  char tag;
  std::string body;
};

std::optional<Frame> ReadFrame() {
  Frame frame{};
  uint32_t size = 0;
  if (!std::cin.get(frame.tag).read(reinterpret_cast<char*>(&size), sizeof size)) return {};
  frame.body.resize(size);
  std::cin.read(frame.body.data(), size);
  return frame;
}

void WriteFrame(char tag, const std::string& body) {
  const auto size = static_cast<uint32_t>(body.size());
  std::cout.put(tag).write(reinterpret_cast<const char*>(&size), sizeof size) << body << std::flush;
}

template <typename Message>
Message Parsed(const Frame& frame) {
  Message message;
  message.ParseFromString(frame.body);
  return message;
}

template <typename T>
std::string HexOfProto(const T& value, auto proto) {
  value.ToProto(&proto);
  return Hex(proto.SerializeAsString());
}

class PipeInference : public Inference {
 public:
  absl::StatusOr<std::string> Infer(const std::string& request) override {
    WriteFrame('I', request);
    return ReadFrame().value_or(Frame{}).body;
  }
};

class Session {
 public:
  absl::StatusOr<std::string> Handle(const Frame& frame) {
    switch (frame.tag) {
      case 'B': {
        const auto modes = Parsed<v1::Graph>(frame);
        builder_ = Builder(ops::PaddleOps(), modes.grad_enabled(), inference_);
        return "";
      }
      case 'T': {
        ASSIGN_OR_RETURN(TensorMeta meta, TensorMeta::FromProto(Parsed<v1::TensorMeta>(frame)));
        RETURN_IF_ERROR(builder_.Hint(meta));
        return absl::StrCat(builder_.AddTensorInput(std::move(meta)));
      }
      case 'S':
        return absl::StrCat(
            builder_.AddScalarInput(Constant::FromProto(Parsed<v1::Constant>(frame))));
      case 'A': {
        const auto symbol = Parsed<v1::Graph::Symbol>(frame);
        const ValueId id = builder_.AddScalarInput(Constant::Int(symbol.hint()));
        builder_.assumptions().AtLeast(Size::Symbol(id, symbol.hint()), symbol.least());
        return absl::StrCat(id);
      }
      case 'P': {
        ASSIGN_OR_RETURN(const Amp amp,
                         Amp::FromConstant(Constant::FromProto(Parsed<v1::Constant>(frame))));
        builder_.AssumeAmp(amp);
        return "";
      }
      case 'Z':
        return Arithmetic(Parsed<v1::LeafCall>(frame));
      case 'K':
        return Contents(Parsed<v1::Argument>(frame).value());
      case 'M': {
        v1::TensorMeta meta;
        builder_.meta(Parsed<v1::Argument>(frame).value()).ToProto(&meta);
        return meta.SerializeAsString();
      }
      case 'L':
        return absl::StrJoin(ops::PaddleOps().leaves(), " ",
                             [](std::string* out, const auto& leaf) { *out += leaf.first; });
      case 'D':
        RETURN_IF_ERROR(CheckInferable(Parsed<v1::Declaration>(frame)));
        return "";
      case 'C':
        return Call(Parsed<v1::LeafCall>(frame));
      default:
        return Finish(Parsed<v1::Graph>(frame));
    }
  }

 private:
  absl::StatusOr<std::string> Arithmetic(const v1::LeafCall& call) {
    Shape sizes;
    for (const v1::Argument& item : call.arguments()) {
      RETURN_IF_ERROR(builder_.Hint(sizes.emplace_back(Size::FromProto(item.size()))));
    }
    const Size& a = sizes[0];
    const Size& b = sizes[1];
    const std::string& sign = call.callee();
    if (sign == "<") return builder_.assumptions().Less(a, b) ? "1" : "";
    if (sign == "==") return builder_.assumptions().Equal(a, b) ? "1" : "";
    v1::Size result;
    (sign == "+" ? a + b : sign == "*" ? a * b : a / b).ToProto(&result);
    return result.SerializeAsString();
  }

  absl::StatusOr<std::string> Contents(ValueId value) const {
    const std::optional<Shape> contents = builder_.contents(value);
    if (!contents) return absl::NotFoundError("unknown contents");
    v1::Argument::Items items;
    for (const Size& size : *contents) size.ToProto(items.add_items()->mutable_size());
    return items.SerializeAsString();
  }

  absl::StatusOr<std::string> Call(const v1::LeafCall& call) {
    std::vector<Argument> arguments;
    for (const v1::Argument& item : call.arguments())
      arguments.push_back(Argument::FromProto(item));
    RETURN_IF_ERROR(builder_
                        .Call(call.callee(), std::move(arguments),
                              {call.keywords().begin(), call.keywords().end()})
                        .status());
    const Op& op = builder_.ops().back();
    std::vector<std::string> results;
    for (const Result& result : op.results) {
      results.push_back(absl::StrFormat(R"({"value": %d, "aliases": [%s], "is_view": %d})",
                                        result.value, absl::StrJoin(result.aliases, ","),
                                        result.is_view));
    }
    return absl::StrFormat(R"({"result": "%s", "results": [%s], "writes": [%s], "form": "%s",)"
                           R"( "is_random": %d, "can_raise": %d, "is_inferred": %d})",
                           HexOfProto(op.result, v1::Argument()), absl::StrJoin(results, ","),
                           absl::StrJoin(op.writes, ","),
                           op.form.exists() ? std::string(op.form.definition->name) : "",
                           op.is_random, op.can_raise, op.is_inferred);
  }

  // The graph goes through its stored form, as it does in the daemon.
  absl::StatusOr<std::string> Finish(const v1::Graph& wanted) {
    ASSIGN_OR_RETURN(const Builder::Finished finished,
                     builder_.Finish({wanted.outputs().begin(), wanted.outputs().end()}));
    v1::Graph stored;
    finished.graph.ToProto(&stored);
    ASSIGN_OR_RETURN(const Graph graph, Graph::FromProto(stored, ops::PaddleOps()));
    if (Dump(graph) != Dump(finished.graph))
      return absl::InternalError("storing changed the graph");
    std::vector<std::string> guards = {"True"};
    for (const auto& item : builder_.assumptions().items()) guards.push_back(item.ToString());
    return absl::StrFormat(R"({"graph": "%s", "inputs": [%s], "dump": "%s", "guards": ["%s"]})",
                           HexOfProto(graph, v1::Graph()), absl::StrJoin(finished.inputs, ","),
                           Hex(Dump(graph)), absl::StrJoin(guards, R"(", ")"));
  }

  PipeInference inference_;
  Builder builder_{ops::PaddleOps(), true, inference_};
};

}  // namespace
}  // namespace sotd::sir

int main() {
  sotd::sir::Session session;
  while (const auto frame = sotd::sir::ReadFrame()) {
    const absl::StatusOr<std::string> reply = session.Handle(*frame);
    sotd::sir::WriteFrame(reply.ok() ? 'R' : 'E', reply.ok() ? *reply : reply.status().ToString());
  }
}

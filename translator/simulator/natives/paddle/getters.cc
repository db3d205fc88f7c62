// What Paddle's native code tells about tensors and the machine. Its ops are in translator/sir.

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/operators.h"
#include "translator/sir/builder.h"

namespace sotd::simulator {
namespace {

// These read state that no simulated code can change, so the guards simply call them.
constexpr const char* kAmbientGetters[] = {
    "core.GlobalVarGetterSetterRegistry.__getitem__",
    "core.GlobalVarGetterSetterRegistry.__contains__",
    "core.get_all_custom_device_type",
    "core.get_available_custom_device",
    "core.get_available_device",
    "core.get_all_device_type",
    "core.get_cuda_device_count",
    "core.get_xpu_device_count",
    "core.get_custom_device_count",
    "core.cudnn_version",
    "core.nccl_version",
    "core.is_float16_supported",
    "CUDAPlace",
    "XPUPlace",
    "CustomPlace",
    "core._is_fwd_prim_enabled",
    "core._is_bwd_prim_enabled",
};

const sir::Shape& KnownStrides(Machine& m, const sir::TensorMeta& meta) {
  if (m.tensors().builder()->IsLearned(sir::ElementCount(meta.shape)))
    Refuse(Reason::kShapeFromData, "the layout of a tensor that may be empty");
  if (!meta.strides || meta.is_sparse())
    Refuse(Reason::kUnsupportedOp, "strides that no rule can tell");
  return *meta.strides;
}

// As Paddle's getters of autograd's flags do to a bare tensor. Parameters are never that.
void GiveAutogradState(Machine& m, Value x) {
  if (!m.tensors().MetaOf(x).stop_gradient || m.TypeNameOf(x) != "Tensor") return;
  if (m.Open(x)->source) {
    m.GetField(x, "Tensor.stop_gradient");  // The guard calls the getter.
    return;
  }
  const std::optional<sir::ValueId> value = m.As<Tensor>(x)->value;
  if (value && m.tensors().builder()->IsBare(*value))
    m.tensors().CallLeaf("setattr", {x, m.Text("stop_gradient"), m.Bool(true)});
}

void AddTensorMeta(Natives& n) {
  const auto add = [&](const std::string& names, auto get) {
    n.Add(names, {1, 1},
          [get](Machine& m, const Arguments& a) { return get(m, m.tensors().MetaOf(a[0])); });
  };
  using Meta = const sir::TensorMeta&;
  add("Tensor.shape.__get__", [](Machine& m, Meta meta) {
    return m.New(m.tensors().TypeOfShapes(),
                 Sequence{.items = m.tensors().ValuesOf(meta.shape), .is_mutable = true});
  });
  add("Tensor.strides.__get__ Tensor.get_strides",
      [](Machine& m, Meta meta) { return m.List(m.tensors().ValuesOf(KnownStrides(m, meta))); });
  add("Tensor.dtype.__get__", [](Machine& m, Meta meta) { return DTypeOf(m, meta); });
  add("Tensor.place.__get__", [](Machine& m, Meta meta) { return PlaceOf(m, meta); });
  n.Add("Tensor.stop_gradient.__get__", {1, 1}, [](Machine& m, const Arguments& a) {
    GiveAutogradState(m, a[0]);
    return m.Bool(m.tensors().MetaOf(a[0]).stop_gradient);
  });
  add("Tensor.element_size",
      [](Machine& m, Meta meta) { return Fold(m, "core.size_of_dtype", {DTypeOf(m, meta)}); });
  add("Tensor.is_contiguous", [](Machine& m, Meta meta) {
    if (sir::ElementCount(meta.shape).hint() == 0)
      Refuse(Reason::kNativeCall, "the layout of an empty tensor");
    const Values dense = m.tensors().ValuesOf(sir::ContiguousStrides(meta.shape));
    return Compare(m, Comparison::kEqual, m.List(dense),
                   m.List(m.tensors().ValuesOf(KnownStrides(m, meta))));
  });
  add("Tensor._is_initialized", [](Machine& m, Meta meta) {
    if (sir::ElementCount(meta.shape).hint() == 0)
      Refuse(Reason::kNativeCall, "the storage of an empty tensor");
    return Compare(m, Comparison::kGreater,
                   m.tensors().ValuesOf({sir::ElementCount(meta.shape)})[0], m.Int(0));
  });
  add("Tensor.type.__get__", [](Machine& m, Meta meta) {
    return m.Named(meta.is_sparse() ? "VarType.SELECTED_ROWS" : "VarType.DENSE_TENSOR");
  });
  add("Tensor.is_dense", [](Machine& m, Meta meta) { return m.Bool(!meta.is_sparse()); });
  add("Tensor.is_selected_rows", [](Machine& m, Meta meta) { return m.Bool(meta.is_sparse()); });
  // No tensor of these kinds has a meta.
  add("Tensor.is_dist Tensor.is_sparse Tensor.is_sparse_coo Tensor.is_sparse_csr",
      [](Machine& m, Meta) { return m.Bool(false); });
  add("Tensor.process_mesh.__get__ Tensor.placements.__get__",
      [](Machine& m, Meta) { return m.None(); });
}

// Paddle lists all its flags to answer this, which is too slow for a guard. A flag that is public
// stays so, and the guards need only find it.
Value IsPublicFlag(Machine& m, const Arguments& a) {
  const std::string callee = "core.GlobalVarGetterSetterRegistry.is_public";
  Knowledge& knowledge = m.facts().unguarded();
  const std::optional<Fact> registry = m.Open(a[0])->source;
  const Constant* flag = m.ConstantOf(a[1]);
  if (!registry || flag == nullptr ||
      !knowledge.IsTrue(Read::kCall, {knowledge.Intern(Constant::Name(callee)), registry->handle,
                                      knowledge.Intern(*flag)})) {
    return Query(m, callee, a.values);
  }
  Query(m, "core.GlobalVarGetterSetterRegistry.__getitem__", a.values);
  return m.Bool(true);
}

// By these, optimizers sort parameters into lists for their merged ops.
Value TypesOfGradients(Machine& m, const Arguments& a) {
  const Value gradients = CallNative(m, "core.eager.get_all_grads", a);
  Values types;
  for (const Value tensor : Values(ItemsOf(m, a[0]))) {
    const Value gradient = ItemsOf(m, gradients).at(types.size());
    if (m.IsNone(gradient) || m.tensors().MetaOf(gradient).is_sparse())
      Refuse(Reason::kNativeCall, "a gradient that merged ops leave out");
    const sir::TensorMeta& meta = m.tensors().MetaOf(tensor);
    if (!sir::IsFloat(meta.dtype) || meta.dtype == sir::DType::kFloat64)
      Refuse(Reason::kNativeCall, "a dtype that merged ops leave out");
    types.push_back(DTypeOf(m, meta));
  }
  return m.List(std::move(types));
}

}  // namespace

void AddPaddleNatives(Natives& n) {
  AddTensorMeta(n);
  n.Add("core.GlobalVarGetterSetterRegistry.is_public", {2, 2}, IsPublicFlag);
  n.Add("Tensor.stop_gradient.__set__", {2, 2}, [](Machine& m, const Arguments& a) {
    return m.tensors().CallLeaf("setattr", {a[0], m.Text("stop_gradient"), a[1]});
  });
  n.Add("Tensor.numpy", {1, 2},
        [](Machine& m, const Arguments& a) { return m.tensors().ArrayOf(a[0]); });
  n.Add("Tensor._getitem_from_offset", {1, kMany}, [](Machine& m, const Arguments& a) {
    const Value array = m.tensors().ArrayOf(a[0]);
    return CallComputable(m, helpers::formulas::kElementOf, a.DroppingFirst().Prepending(array));
  });
  n.Add("core.eager.PyLayer.apply", {1, kMany, {"*"}},
        [](Machine&, const Arguments&) -> Value { Refuse(Reason::kPyLayer); });
  // Paddle makes up a name on demand for a tensor that has none.
  n.Add("Tensor.name.__get__", {1, 1}, [](Machine& m, const Arguments& a) {
    if (m.As<Tensor>(a[0]) == nullptr) Refuse(Reason::kRaises, "not a tensor");
    if (m.Open(a[0])->source) return m.NewSymbol(*Present(m.GetField(a[0], "Tensor.name"))->source);
    return m.Text("captured_tensor_" + std::to_string(m.As<Tensor>(a[0])->value.value_or(0)));
  });
  n.Add("Tensor.grad_.__get__", {1, 1},
        [](Machine& m, const Arguments& a) { return CallNative(m, "Tensor.grad.__get__", a); });
  n.Add("core.eager.get_grads_types", {1, 1}, TypesOfGradients);
  n.Add("core.broadcast_shape", {2, 2}, [](Machine& m, const Arguments& a) {
    return m.List(m.tensors().Broadcast(Values(ItemsOf(m, a[0])), Values(ItemsOf(m, a[1]))));
  });
  n.Add("core.size_of_dtype", {1, 1},
        [](Machine& m, const Arguments& a) { return Fold(m, "core.size_of_dtype", a.values); });
  n.Add("CPUPlace", {0, 0}, [](Machine& m, const Arguments&) { return m.Named("CPUPlace.cpu"); });
  // The number of a device differs between ranks, so it is a symbol, and these take it as one.
  for (const std::string name :
       {"core.get_cuda_current_device_id", "core.get_xpu_current_device_id"}) {
    n.Add(name, {0, 0}, [name](Machine& m, const Arguments&) {
      const Value number = Query(m, name, {});
      m.ExpectToVary(number);
      return number;
    });
  }
  for (const std::string name : {"core.get_device_properties", "core.get_xpu_device_version"}) {
    n.Add(name, {1, 2}, [name](Machine& m, const Arguments& a) {
      return m.As<Symbol>(a.values.back()) != nullptr ? Fold(m, name, a.values)
                                                      : Query(m, name, a.values);
    });
  }
  // A tensor that an op has made is not, and saying so again changes nothing.
  const auto is_made = [](Machine& m, Value x) {
    const auto* tensor = m.As<Tensor>(x);
    return tensor != nullptr && tensor->original == nullptr && !m.Open(x)->source &&
           !m.tensors().builder()->IsOutside(*tensor->value);
  };
  n.Add("Tensor.persistable.__get__", {1, 1}, [=](Machine& m, const Arguments& a) {
    if (!is_made(m, a[0])) return Present(m.GetField(a[0], "Tensor.persistable"));
    GiveAutogradState(m, a[0]);
    return m.Bool(false);
  });
  n.Add("Tensor.persistable.__set__", {2, 2}, [=](Machine& m, const Arguments& a) {
    if (!is_made(m, a[0]) || m.TypeNameOf(a[1]) != "bool" || Truth(m, a[1]))
      Refuse(Reason::kNativeCall, "a change of Tensor.persistable");
    return m.None();
  });
  for (const std::string name : kAmbientGetters) {
    n.Add(name, {0, 2},
          [name](Machine& m, const Arguments& a) { return Query(m, name, a.values); });
  }
}

}  // namespace sotd::simulator

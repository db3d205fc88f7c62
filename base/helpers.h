#pragma once

// The client's helpers: every function and class of package `sotd` that the daemon names, in
// guards, generated code, graphs and models. A namespace stands for a module, which documents its
// members.
//
// To add one, write it in that module and give it a row here. tests/local_daemon/test_helpers.py
// checks that the two sides agree.

namespace sotd::helpers {

// The native module: what must be quick, or cannot be said in Python.
namespace native {
inline constexpr char kAccumulates[] = "sotd._native.accumulates";
inline constexpr char kAreApart[] = "sotd._native.are_apart";
inline constexpr char kAsCondition[] = "sotd._native.as_condition";
inline constexpr char kCloneSet[] = "sotd._native.clone_set";
inline constexpr char kDispatcherCall[] = "sotd._native.Dispatcher.__call__";
inline constexpr char kDispatcherFunction[] = "sotd._native.Dispatcher._function";
inline constexpr char kDispatcherGet[] = "sotd._native.Dispatcher.__get__";
inline constexpr char kFirstWithFinalizer[] = "sotd._native.first_with_finalizer";
inline constexpr char kHoldOwnGradients[] = "sotd._native.hold_own_gradients";
inline constexpr char kInstanceDict[] = "sotd._native.instance_dict";
inline constexpr char kRelayed[] = "sotd._native.relayed";
inline constexpr char kResume[] = "sotd._native.Resume";
inline constexpr char kShield[] = "sotd._native.Shield";
inline constexpr char kOwnsItsShape[] = "sotd._native.owns_its_shape";
inline constexpr char kSuspension[] = "sotd._native.Suspension";
inline constexpr char kUndecided[] = "sotd._native.Undecided";
}  // namespace native

// What guards and simulations ask of the process. None runs the user's code.
namespace queries {
inline constexpr char kAddUp[] = "sotd._runtime.queries.add_up";
inline constexpr char kAlias[] = "sotd._runtime.queries.alias";
inline constexpr char kBehindProxy[] = "sotd._runtime.queries.behind_proxy";
inline constexpr char kCachedResult[] = "sotd._runtime.queries.cached_result";
inline constexpr char kCanEncode[] = "sotd._runtime.queries.can_encode";
inline constexpr char kElementAt[] = "sotd._runtime.queries.element_at";
inline constexpr char kErrorOf[] = "sotd._runtime.queries.error_of";
inline constexpr char kExportedProgram[] = "sotd._runtime.queries.exported_program";
inline constexpr char kGetterKeys[] = "sotd._runtime.queries.getter_keys";
inline constexpr char kHasFlag[] = "sotd._runtime.queries.has_flag";
inline constexpr char kIsHandlingException[] = "sotd._runtime.queries.is_handling_exception";
inline constexpr char kIsLogged[] = "sotd._runtime.queries.is_logged";
inline constexpr char kIsMissingModule[] = "sotd._runtime.queries.is_missing_module";
inline constexpr char kLibraryFile[] = "sotd._runtime.queries.library_file";
inline constexpr char kLoadedModule[] = "sotd._runtime.queries.loaded_module";
inline constexpr char kLogSettings[] = "sotd._runtime.queries.log_settings";
inline constexpr char kMergesIntoPartial[] = "sotd._runtime.queries.merges_into_partial";
inline constexpr char kPlaceNamed[] = "sotd._runtime.queries.place_named";
inline constexpr char kTypeOfShapes[] = "sotd._runtime.queries.type_of_shapes";
inline constexpr char kPaddleModes[] = "sotd._runtime.queries.paddle_modes";
inline constexpr char kPicks[] = "sotd._runtime.queries.picks";
inline constexpr char kSegmentCount[] = "sotd._runtime.queries.segment_count";
inline constexpr char kStoredValue[] = "sotd._runtime.queries.stored_value";
inline constexpr char kStringsIn[] = "sotd._runtime.queries.strings_in";
inline constexpr char kTupleFieldIndex[] = "sotd._runtime.queries.tuple_field_index";
inline constexpr char kFullName[] = "sotd._runtime.queries.full_name";
inline constexpr char kUnbound[] = "sotd._runtime.queries.unbound";
inline constexpr char kUnion[] = "sotd._runtime.queries.union";
inline constexpr char kWarningLog[] = "sotd._runtime.queries.warning_log";
inline constexpr char kWarningMayRaise[] = "sotd._runtime.queries.warning_may_raise";
inline constexpr char kWouldBeSubclass[] = "sotd._runtime.queries.would_be_subclass";
inline constexpr char kWritableEncoding[] = "sotd._runtime.queries.writable_encoding";
}  // namespace queries

// Work out pure native functions, NumPy's above all.
namespace formulas {
inline constexpr char kBuild[] = "sotd._runtime.formulas.build";
inline constexpr char kDtypeName[] = "sotd._runtime.formulas.dtype_name";
inline constexpr char kElementOf[] = "sotd._runtime.formulas.element_of";
inline constexpr char kEvaluate[] = "sotd._runtime.formulas.evaluate";
inline constexpr char kListOf[] = "sotd._runtime.formulas.list_of";
inline constexpr char kNumpyBool[] = "sotd._runtime.formulas.numpy_bool";
inline constexpr char kNumpyVersion[] = "sotd._runtime.formulas.numpy_version";
inline constexpr char kPack[] = "sotd._runtime.formulas.pack";
inline constexpr char kTensorHolding[] = "sotd._runtime.formulas.tensor_holding";
inline constexpr char kTupleOf[] = "sotd._runtime.formulas.tuple_of";
inline constexpr char kWritten[] = "sotd._runtime.formulas.written";
}  // namespace formulas

// What generated code calls, to apply side effects and rebuild objects.
namespace scripts {
inline constexpr char kBind[] = "sotd._runtime.scripts.bind";
inline constexpr char kChainAfter[] = "sotd._runtime.scripts.chain_after";
inline constexpr char kConstantOf[] = "sotd._runtime.scripts.constant_of";
inline constexpr char kIterateAfter[] = "sotd._runtime.scripts.iterate_after";
inline constexpr char kIterateFrom[] = "sotd._runtime.scripts.iterate_from";
inline constexpr char kLog[] = "sotd._runtime.scripts.log";
inline constexpr char kPartial[] = "sotd._runtime.scripts.partial";
inline constexpr char kReceive[] = "sotd._runtime.scripts.receive";
inline constexpr char kSetField[] = "sotd._runtime.scripts.set_field";
inline constexpr char kWarn[] = "sotd._runtime.scripts.warn";
}  // namespace scripts

// Draws from `random` and `numpy.random`.
namespace draws {
inline constexpr char kAreApart[] = "sotd._runtime.draws.are_apart";
inline constexpr char kCanPeek[] = "sotd._runtime.draws.can_peek";
inline constexpr char kIsAlone[] = "sotd._runtime.draws.is_alone";
inline constexpr char kMake[] = "sotd._runtime.draws.make";
inline constexpr char kNameOf[] = "sotd._runtime.draws.name_of";
inline constexpr char kPeek[] = "sotd._runtime.draws.peek";
}  // namespace draws

// The iterator of a `for` loop that holds a break.
namespace loops {
inline constexpr char kAdvance[] = "sotd._native.advance_loop";
inline constexpr char kLoop[] = "sotd._native.Loop";
inline constexpr char kSeek[] = "sotd._native.seek_loop";
inline constexpr char kStateOf[] = "sotd._native.state_of_loop";
inline constexpr char kUpcoming[] = "sotd._native.upcoming";
}  // namespace loops

// The generator of a `@contextmanager` block that holds a break.
namespace paused {
inline constexpr char kFinish[] = "sotd._runtime.paused.finish";
inline constexpr char kPause[] = "sotd._runtime.paused.pause";
}  // namespace paused

// Keeps a block that is given to `recompute` captured.
namespace blocks {
inline constexpr char kCapturing[] = "sotd._runtime.blocks.capturing";
}  // namespace blocks

// What graphs call, where Paddle has no one native function.
namespace leaves {
inline constexpr char kAmpState[] = "sotd._leaves.amp_state";
inline constexpr char kBackward[] = "sotd._leaves.backward";
inline constexpr char kCheckSizes[] = "sotd._leaves.check_sizes";
inline constexpr char kClearGradient[] = "sotd._leaves.clear_gradient";
inline constexpr char kCountOf[] = "sotd._leaves.count_of";
inline constexpr char kDrop[] = "sotd._leaves.drop";
inline constexpr char kExpect[] = "sotd._leaves.expect";
inline constexpr char kGradients[] = "sotd._leaves.gradients";
inline constexpr char kOverwrite[] = "sotd._leaves.overwrite";
inline constexpr char kPoolSegments[] = "sotd._leaves.pool_segments";
inline constexpr char kRecur[] = "sotd._leaves.recur";
inline constexpr char kSavePart[] = "sotd._leaves.save_part";
inline constexpr char kSeed[] = "sotd._leaves.seed";
inline constexpr char kSetAmp[] = "sotd._leaves.set_amp";
inline constexpr char kSizeOf[] = "sotd._leaves.size_of";
inline constexpr char kTensorOf[] = "sotd._leaves.tensor_of";
inline constexpr char kWithHistory[] = "sotd._leaves.with_history";
}  // namespace leaves

// Marks that users put in their code, and the simulator has models of.
namespace psdb {
inline constexpr char kBreakgraph[] = "sotd.psdb.breakgraph";
inline constexpr char kBreakpoint[] = "sotd.psdb.breakpoint";
inline constexpr char kFallback[] = "sotd.psdb.fallback";
inline constexpr char kInSot[] = "sotd.psdb.in_sot";
}  // namespace psdb

}  // namespace sotd::helpers

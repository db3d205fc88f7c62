// The rows of this family. See ../table.inc.

// ---- optimizers/descent.cc

OP(kSgd, "sgd", None, LowerSgd, KeepsNothing, kEagerOnly, nullptr,
   LEAF("sgd_", "Data param, Data rate, Data grad, Data? master, bool multi_precision", SgdRule,
        kFloats | Only(DType::kBfloat16), 0)
   LEAF("sgd_", "Data param, Data rate, Data grad, Data? master, bool multi_precision", SgdRule,
        kFloats, kSparse))
OP(kMomentum, "momentum", Momentum, LowerMomentum, KeepsNothing, kEagerOnly, nullptr,
   LEAF("momentum_",
        "Data param, Data grad, Data velocity, Data rate, Data? master, number momentum, "
        "bool nesterov, str method, number decay, bool multi_precision, number rescale",
        MomentumRule, kFloats, 0)
   LEAF("momentum_",
        "Data param, Data grad, Data velocity, Data rate, Data? master, number momentum, "
        "bool nesterov, str method, number decay, bool multi_precision, number rescale",
        MomentumRule, kFloats, kSparse)
   LEAF("merged_momentum_",
        "Tensors param, Tensors grad, Tensors velocity, Tensors rate, Tensors? master, "
        "number momentum, bool nesterov, any method, any decay, bool multi_precision, "
        "number rescale",
        MomentumRule, kFloats, 0))
OP(kAsgd, "asgd", None, LowerAsgd, KeepsNothing, kEagerOnly, nullptr,
   LEAF("asgd_",
        "Data param, Data grad, Data rate, Data total, Data previous, Data count, Data? master, "
        "bool multi_precision",
        AsgdRule, kFloats, 0))
OP(kRprop, "rprop", None, LowerRprop, KeepsNothing, kEagerOnly, nullptr,
   LEAF("rprop_",
        "Data param, Data grad, Data previous, Data rate, Data? master, Data range, Data factors, "
        "bool multi_precision",
        RpropRule, kFloats | Only(DType::kBfloat16), 0))

// ---- optimizers/adaptive.cc

OP(kAdagrad, "adagrad", None, LowerAdagrad, KeepsNothing, kEagerOnly, nullptr,
   LEAF("adagrad_",
        "Data param, Data grad, Data squares, Data rate, Data? master, number epsilon, "
        "bool multi_precision",
        AdagradRule, kFloats, 0)
   LEAF("adagrad_",
        "Data param, Data grad, Data squares, Data rate, Data? master, number epsilon, "
        "bool multi_precision",
        AdagradRule, kFloats, kSparse))
OP(kAdadelta, "adadelta", None, LowerAdadelta, KeepsNothing, kEagerOnly, nullptr,
   LEAF("adadelta_",
        "Data param, Data grad, Data squares, Data step_squares, Data rate, Data? master, "
        "number rho, number epsilon, bool multi_precision",
        AdadeltaRule, kFloats, 0))
OP(kRmsprop, "rmsprop", None, LowerRmsprop, KeepsNothing, kEagerOnly, nullptr,
   LEAF("rmsprop_",
        "Data param, Data squares, Data grad, Data velocity, Data rate, Data? mean, Data? master, "
        "number epsilon, number rho, number momentum, bool centered, bool multi_precision",
        RmspropRule, kFloats, 0)
   LEAF("rmsprop_",
        "Data param, Data squares, Data grad, Data velocity, Data rate, Data? mean, Data? master, "
        "number epsilon, number rho, number momentum, bool centered, bool multi_precision",
        RmspropRule, kFloats, kSparse))

// ---- optimizers/adam.cc

OP(kAdam, "adam", Adam, LowerAdam, KeepsNothing, kEagerOnly, nullptr,
   LEAF("adam_",
        "Data param, Data grad, Data rate, Data mean, Data squares, Data? peak, Data power1, "
        "Data power2, Data? master, Data? skip, number beta1, number beta2, number epsilon, "
        "bool lazy, int rows, bool multi_precision, bool global_powers, bool amsgrad",
        AdamRule, kFloats, 0)
   LEAF("adam_",
        "Data param, Data grad, Data rate, Data mean, Data squares, Data? peak, Data power1, "
        "Data power2, Data? master, Data? skip, number beta1, number beta2, number epsilon, "
        "bool lazy, int rows, bool multi_precision, bool global_powers, bool amsgrad",
        AdamRule, kFloats, kSparse)
   LEAF("adamw_",
        "Data param, Data grad, Data rate, Data mean, Data squares, Data? peak, Data power1, "
        "Data power2, Data? master, Data? skip, number beta1, number beta2, number epsilon, "
        "number rate_ratio, number decay, bool with_decay, bool lazy, int rows, "
        "bool multi_precision, bool global_powers, bool amsgrad",
        AdamRule, kFloats, 0)
   LEAF("merged_adam_",
        "Tensors param, Tensors grad, Tensors rate, Tensors mean, Tensors squares, Tensors? peak, "
        "Tensors power1, Tensors power2, Tensors? master, number beta1, number beta2, "
        "number epsilon, bool multi_precision, bool global_powers, bool amsgrad",
        AdamRule, kFloats, 0))
OP(kAdamax, "adamax", None, LowerAdamax, KeepsNothing, kEagerOnly, nullptr,
   LEAF("adamax_",
        "Data param, Data grad, Data rate, Data mean, Data peak, Data power1, Data? master, "
        "number beta1, number beta2, number epsilon, bool multi_precision",
        AdamaxRule, kFloats, 0))
OP(kNadam, "nadam", None, LowerNadam, KeepsNothing, kEagerOnly, nullptr,
   LEAF("nadam_",
        "Data param, Data grad, Data rate, Data decay_power, Data power2, Data product, Data mean, "
        "Data squares, Data? master, number beta1, number beta2, number epsilon, number decay, "
        "bool multi_precision",
        NadamRule, kFloats, 0))
OP(kRadam, "radam", None, LowerRadam, KeepsNothing, kEagerOnly, nullptr,
   LEAF("radam_",
        "Data param, Data grad, Data rate, Data power1, Data power2, Data rho, Data mean, "
        "Data squares, Data? master, number beta1, number beta2, number epsilon, "
        "bool multi_precision",
        RadamRule, kFloats, 0))
OP(kLamb, "lamb", Lamb, LowerLamb, KeepsNothing, kEagerOnly, nullptr,
   LEAF("lamb_",
        "Data param, Data grad, Data rate, Data mean, Data squares, Data power1, Data power2, "
        "Data? master, Data? skip, number decay, number beta1, number beta2, number epsilon, "
        "bool always_adapt, bool multi_precision",
        LambRule, kFloats, 0)
   LEAF("lamb_",
        "Data param, Data grad, Data rate, Data mean, Data squares, Data power1, Data power2, "
        "Data? master, Data? skip, number decay, number beta1, number beta2, number epsilon, "
        "bool always_adapt, bool multi_precision",
        LambRule, kFloats, kSparse))

// ---- optimizers/clipping.cc

OP(kSquaredNorm, "squared_l2_norm", None, LowerSquaredNorm, KeepsFirst, 0, nullptr,
   LEAF("squared_l2_norm", "Tensor x", SquaredNormRule, kFloats, 0))
OP(kClipByNorm, "clip_by_norm", None, LowerClipByNorm, KeepsNothing, 0, nullptr,
   LEAF("clip_by_norm", "Data x, float max_norm", ClipByNormRule, Only(DType::kFloat32), 0))

// ---- optimizers/sparse.cc

LEAF("multiply", "Data x, Data y", SparseProductRule, kFloats, kSparse)
LEAF("add_n", "Tensors x", SparseSumRule, kFloats, kSparse)
LEAF("Tensor._get_tensor_from_selected_rows", "Data x", SparseValuesRule, kEvery, kSparse)

// ---- optimizers/accuracy.cc

OP(kAccuracy, "accuracy", None, LowerAccuracy, KeepsNothing, kTakesIndices, nullptr,
   LEAF("accuracy", "Data x, Data indices, Data label", AccuracyRule, kFloats, 0))

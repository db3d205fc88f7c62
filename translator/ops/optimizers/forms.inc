// The forms of this family. See ../forms.h.

// ---- optimizers/

struct Momentum {
  bool nesterov;
  SOTD_FIELDS(nesterov)
};

struct Adam {
  bool merged;  // Paddle has another kernel for lists, which differs at NaN and infinity.
  bool lazy;    // It changes only the rows that a sparse gradient has.
  SOTD_FIELDS(merged, lazy)
};

struct Lamb {
  bool always_adapt;
  SOTD_FIELDS(always_adapt)
};

#include "base/constant.h"

#include <gtest/gtest.h>

#include <cmath>

#include "sotd/v1/constant.pb.h"

namespace sotd {
namespace {

TEST(Constant, ValuesThatPythonCallsEqualDiffer) {
  EXPECT_NE(Constant::Int(1), Constant::Bool(true));
  EXPECT_NE(Constant::Int(1), Constant::Float(1));
  EXPECT_NE(Constant::Float(0.0), Constant::Float(-0.0));
  EXPECT_NE(Constant::Text("len"), Constant::Name("len"));
  EXPECT_EQ(Constant::Float(NAN), Constant::Float(NAN));
}

TEST(Constant, SurvivesTheWire) {
  const Constant nested = Constant::TupleOf(
      {Constant(), Constant::Float(2), Constant::TupleOf({Constant::Name("dtype.bool")})});
  v1::Constant proto;
  nested.ToProto(&proto);
  EXPECT_EQ(Constant::FromProto(proto), nested);
  EXPECT_EQ(nested.ToString(), "(None, 2.0, (dtype.bool,))");
}

}  // namespace
}  // namespace sotd

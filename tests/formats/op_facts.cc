// Asks real Paddle, through the headers that it ships for extensions, what each PIR op takes.
#include <sstream>

#include "paddle/fluid/pir/dialect/operator/interface/op_yaml_info.h"
#include "paddle/pir/include/core/ir_context.h"

// Returns the text of a Python dict.
extern "C" const char* facts() {
  static std::string text;
  std::ostringstream out;
  out << "{";
  for (auto& [name, info] : pir::IrContext::Instance()->registered_op_info_map()) {
    auto* described = info.GetInterfaceImpl<paddle::dialect::OpYamlInfoInterface>();
    if (!described) continue;
    auto [inputs, attributes, results, kernel, _] = described->get_op_info_(name);
    out << "'" << name << "': {'inputs': [";
    for (auto& x : inputs) out << "('" << x.name << "', '" << x.type_name << "', " << x.optional << "),";
    out << "], 'attributes': [";
    for (auto& x : attributes) out << "('" << x.name << "', '" << x.type_name << x.data_type << "'),";
    out << "], 'results': [";
    for (auto& y : results) out << "('" << y.name << "', '" << y.type_name << "', " << y.intermediate << "),";
    out << "], 'inplace': {";
    for (auto& [result, input] : kernel.inplace) out << "'" << input << "': '" << result << "',";
    out << "}},";
  }
  text = out.str() + "}";
  return text.c_str();
}

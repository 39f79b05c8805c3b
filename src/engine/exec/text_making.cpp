#include "engine/exec/text_making.h"

#include "codegen/expressions/lower.h"
#include "codegen/expressions/strings.h"
#include "codegen/ir/integers.h"
#include "codegen/pipeline/kernel_writer.h"
#include "engine/exec/materialize.h"
#include "kernels/strings.h"
#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using codegen::Op;
using codegen::Scope;
using kernel::Stripe;
using plan::Expression;

constexpr plan::Type int32{plan::Kind::int32};
constexpr plan::Type int64{plan::Kind::int64};

struct Stripes {
  std::uint64_t starts;  // The address of each stripe's address.
  std::uint32_t longest_text;
};

Stripes allocate_room(Context& context, const device::Buffer& counters) {
  std::vector<Stripe> stripes(Stripe::count);
  context.queue().download(stripes.data(), counters.data(), counters.size());
  context.queue().wait();
  std::vector<std::uint64_t> starts;
  std::uint64_t bytes = 0;
  std::uint32_t longest = 0;
  for (const Stripe& stripe : stripes) {
    starts.push_back(std::exchange(bytes, bytes + stripe.bytes));
    longest |= stripe.length_bits;
  }
  const auto texts = std::make_shared<const device::Buffer>(context.memory().allocate(bytes));
  context.memory().keep(texts);
  for (std::uint64_t& start : starts) start += texts->address();
  return {context.place_array(starts), longest};
}

// One kernel measures each text and reserves its room, and a second writes it. None reads a text
// that it has written, which a GPU's caches would not allow. Adds the lengths and the texts as
// columns.
void make_text(Context& context, Flow& flow, const Expression& call) {
  const std::size_t width = flow.columns.size();
  const device::Buffer counters = context.memory().allocate_cleared(Stripe::count * sizeof(Stripe));
  const Expression length = flow.add_column(
      int32, {[bound = flow.bind(call)](Scope& scope) { return measure_text(scope, bound); }});
  const auto reserve = [bound = flow.bind(length), stripes = counters.address()](Scope& scope) {
    codegen::Block& block = scope.block;
    const codegen::Value bytes = lower(scope, bound);
    const codegen::Flag is_wanted =
        block.both(negation(bytes.null),
                   compare(block, bytes.term, plan::Function::greater_equal, codegen::literal(0)));
    const codegen::Term reservation =
        block.define(codegen::addresses, Op::reserve_text,
                     {is_wanted, block.arguments().word(stripes), block.source_row(), bytes.term});
    return make_value(int64, reservation, codegen::never);
  };
  const Expression reservation = flow.add_column(int64, {reserve});
  Flow table = Flow::over(store(context, flow));

  const auto write = [room = allocate_room(context, counters), bound = table.bind(call),
                      bytes = table.bind(length),
                      reserved = table.bind(reservation)](Scope& scope) {
    const codegen::Term address = scope.block.define(
        codegen::addresses, Op::reserved_address,
        {scope.block.arguments().word(room.starts), lower(scope, reserved).term});
    codegen::Value text = write_text(scope, bound, lower(scope, bytes), address);
    text.longest_text = room.longest_text;
    return text;
  };
  table.columns[width + 1] = table.pipeline.add_slot(call.type, {write});
  flow = Flow::over(store(context, table), flow);
}

class Maker {
 public:
  Maker(Context& context, Flow& flow) : context_(context), flow_(flow) {}

  // Inner ones first.
  void replace_calls(Expression& expression, const plan::Reached& reached) {
    replace_arguments(expression, reached);
    if (!codegen::makes_text(expression)) return;
    guard_operands(expression, reached);
    make_text(context_, flow_, expression);
    const std::size_t last = flow_.columns.size() - 1;
    expression = plan::column(last, expression.type);
    lengths.push_back(plan::column(last - 1, int32));
  }

  std::vector<Expression> lengths;

 private:
  void replace_arguments(Expression& call, const plan::Reached& reached) {
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      if (codegen::makes_text_of(call, call.arguments[i])) {
        replace_arguments(call.arguments[i], reached);
      } else {
        replace_calls(call.arguments[i], plan::reached_within(call, i, reached));
      }
    }
  }

  // In a row that does not get to the call, they must neither fail nor take room.
  static void guard_operands(Expression& call, const plan::Reached& reached) {
    for (Expression& argument : call.arguments) {
      if (codegen::makes_text_of(call, argument)) {
        guard_operands(argument, reached);
      } else if (argument.function != plan::Function::parameter) {
        argument = reached(std::move(argument));
      }
    }
  }

  Context& context_;
  Flow& flow_;
};

}  // namespace

std::vector<Expression> make_texts(Context& context, Flow& flow, Expression& formula) {
  Maker maker(context, flow);
  maker.replace_calls(formula, std::identity());
  std::vector<Expression> doubts;
  for (const Expression& length : maker.lengths) {
    const auto is_negative = [bound = flow.bind(length)](Scope& scope) {
      const codegen::Value bytes = lower(scope, bound);
      return codegen::boolean(
          compare(scope.block, bytes.term, plan::Function::less, codegen::literal(0)), bytes.null);
    };
    doubts.push_back(flow.add_column({plan::Kind::boolean}, {is_negative, true}));
  }
  return doubts;
}

}  // namespace pg_gpu::engine

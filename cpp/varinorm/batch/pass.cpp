#include "varinorm/batch/pass.h"

#include "varinorm/batch/sample.h"
#include "varinorm/batch/slopes.h"
#include "varinorm/batch/survey.h"

namespace varinorm {
namespace {

template <class Request, class... Others>
std::unique_ptr<Pass> load_request(Index kind, const Archive& archive) {
  if constexpr (sizeof...(Others) > 0) {
    if (kind != Request::kKind) return load_request<Others...>(kind, archive);
  }
  Request request;
  request.transfer(archive);
  return std::make_unique<SummingPass<Request>>(std::move(request));
}

}  // namespace

std::unique_ptr<Pass> Pass::requested(const Archive& request) {
  Index kind = 0;
  request.field("kind", kind);
  return load_request<SampleRequest, SurveyRequest, SquaresRequest, SlopesRequest>(kind, request);
}

}  // namespace varinorm

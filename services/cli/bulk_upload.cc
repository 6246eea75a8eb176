#include "services/cli/bulk_upload.h"

#include <absl/base/thread_annotations.h>
#include <absl/status/status_macros.h>
#include <absl/synchronization/mutex.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "services/cli/output.h"
#include "services/common/base/errors.h"
#include "services/common/rpc/status.h"

namespace whorl::command_line {
namespace {

// A stream message is sent when it reaches either size, which bounds the server's processing time
// per message for both templates and images.
constexpr int kTargetItemsPerMessage = 500;
constexpr size_t kTargetBytesPerMessage = 2 << 20;
// The number of requests that are built in parallel.
constexpr int64_t kRequestBatchSize = 16;

// Returns whether subsequent items would fail with the same `status`.
bool IsFatalUploadError(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsResourceExhausted(status) ||
         base::GetErrorReason(status) == v1::ERROR_REASON_GALLERY_NOT_FOUND;
}

// One execution of a `BulkUpload`. It sends on the calling thread and receives on a second one.
class UploadStream {
 public:
  UploadStream(const BulkUpload& upload, Client& client)
      : upload_(upload), client_(client), progress_(upload.progress_label, upload.item_count) {}

  absl::Status Run() ABSL_LOCKS_EXCLUDED(mutex_) {
    const auto stub = client_.CreateStub<v1::EnrollmentService>();
    stream_ = stub->BulkEnroll(&context_);
    {
      const std::jthread receiver([this] { ReceiveResults(); });
      SendRequests();
      stream_->WritesDone();
    }
    const absl::Status stream_status = client_.AnnotateStatus(stream_->Finish());
    const absl::MutexLock lock(mutex_);
    return fatal_error_.ok() ? stream_status : fatal_error_;
  }

 private:
  void SendRequests() ABSL_LOCKS_EXCLUDED(mutex_) {
    v1::BulkEnrollRequest message;
    size_t message_bytes = 0;
    for (int64_t first_index = 0; first_index < upload_.item_count;
         first_index += kRequestBatchSize) {
      std::vector<absl::StatusOr<v1::EnrollRequest>> batch(
          std::min(kRequestBatchSize, upload_.item_count - first_index));
      tbb::parallel_for(size_t{0}, batch.size(),
                        [&](size_t i) { batch[i] = MakeRequest(first_index + i); });
      for (int64_t item_index = first_index; absl::StatusOr<v1::EnrollRequest>& request : batch) {
        RegisterItem(item_index++, request.status());
        if (!request.ok()) continue;
        message_bytes += request->ByteSizeLong();
        *message.add_requests() = *std::move(request);
        if (message_bytes < kTargetBytesPerMessage &&
            message.requests_size() < kTargetItemsPerMessage)
          continue;
        if (!stream_->Write(std::exchange(message, {}))) return;
        message_bytes = 0;
      }
    }
    if (!message.requests().empty()) stream_->Write(message);
  }

  absl::StatusOr<v1::EnrollRequest> MakeRequest(int64_t item_index) const {
    ABSL_ASSIGN_OR_RETURN(v1::EnrollRequest request, upload_.make_request(item_index));
    request.set_gallery(client_.gallery);
    ABSL_RETURN_IF_ERROR(ValidateRequest(request));
    return request;
  }

  // Marks the item as pending if `request_status` is OK, and otherwise reports its failure.
  void RegisterItem(int64_t item_index, const absl::Status& request_status)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    if (request_status.ok()) {
      pending_item_indexes_.push_back(item_index);
    } else {
      upload_.handle_result(item_index, request_status);
      progress_.Advance();
    }
  }

  void ReceiveResults() ABSL_LOCKS_EXCLUDED(mutex_) {
    for (v1::BulkEnrollResponse response; stream_->Read(&response);) {
      const absl::MutexLock lock(mutex_);
      for (const v1::BulkEnrollResponse::Result& result : response.results()) {
        if (pending_item_indexes_.empty()) break;
        const absl::Status status = base::FromErrorProto(result.error());
        if (IsFatalUploadError(status)) {
          fatal_error_.Update(client_.AnnotateStatus(rpc::ToGrpcStatus(status)));
        } else {
          upload_.handle_result(
              pending_item_indexes_.front(),
              status.ok() ? absl::StatusOr<v1::EnrollResponse>(result.response()) : status);
        }
        pending_item_indexes_.pop_front();
      }
      progress_.Advance(response.results_size());
      if (!fatal_error_.ok()) context_.TryCancel();
    }
  }

  const BulkUpload& upload_;
  Client& client_;
  ProgressBar progress_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::BulkEnrollRequest, v1::BulkEnrollResponse>> stream_;
  absl::Mutex mutex_;
  // The items that await a result, in the order in which they are sent.
  std::deque<int64_t> pending_item_indexes_ ABSL_GUARDED_BY(mutex_);
  absl::Status fatal_error_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status BulkUpload::Run(Client& client) const { return UploadStream(*this, client).Run(); }

}  // namespace whorl::command_line

#pragma once

#include "services/api/method_table.h"

namespace whorl::admin {
class BackupHandler;
class ClusterHandler;
class GalleryHandler;
}  // namespace whorl::admin
namespace whorl::coordinator {
class SearchHandler;
}  // namespace whorl::coordinator
namespace whorl::enrollment {
class EnrollmentHandler;
class SubjectHandler;
}  // namespace whorl::enrollment
namespace whorl::worker {
class Worker;
}  // namespace whorl::worker

// The descriptors of all methods, with one function and one source file per proto service.
namespace whorl::api {

// The objects that implement the methods. Each must outlive the table, and may be null if none of
// its methods is invoked.
struct Handlers {
  enrollment::EnrollmentHandler* enrollment = nullptr;
  enrollment::SubjectHandler* subjects = nullptr;
  admin::GalleryHandler* galleries = nullptr;
  coordinator::SearchHandler* search = nullptr;
  admin::ClusterHandler* cluster = nullptr;
  admin::BackupHandler* backups = nullptr;
  worker::Worker* worker = nullptr;
};

void AddEnrollmentMethods(const Handlers& handlers, MethodTable& table);
void AddGalleryMethods(const Handlers& handlers, MethodTable& table);
void AddSearchMethods(const Handlers& handlers, MethodTable& table);
void AddClusterMethods(const Handlers& handlers, MethodTable& table);
void AddWorkerMethods(const Handlers& handlers, MethodTable& table);

}  // namespace whorl::api

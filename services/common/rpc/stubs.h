#pragma once

#include "whorl/v1/cluster.grpc.pb.h"
#include "whorl/v1/enrollment.grpc.pb.h"
#include "whorl/v1/search.grpc.pb.h"

namespace whorl::rpc {

using ClusterStub = v1::ClusterService::Stub;
using EnrollmentStub = v1::EnrollmentService::Stub;
using GalleryStub = v1::GalleryService::Stub;
using SearchStub = v1::SearchService::Stub;

}  // namespace whorl::rpc

//! The defaults of flow control and of devices, and their fields whose feature gates are off.

use super::{Defaulter, fill};
use crate::Json;

pub(super) fn of(name: &str) -> Option<Defaulter> {
    Some(match name {
        "flowcontrol.v1.ExemptPriorityLevelConfiguration" => {
            fill! { "lendablePercent": 0, "nominalConcurrencyShares": 0 }
        }
        "flowcontrol.v1.FlowSchemaSpec" => |spec| unless_given(spec, &[("matchingPrecedence", 1000)]),
        "flowcontrol.v1.LimitedPriorityLevelConfiguration" => {
            fill! { "lendablePercent": 0, "nominalConcurrencyShares": 30 }
        }
        "flowcontrol.v1.QueuingConfiguration" => {
            |it| unless_given(it, &[("handSize", 8), ("queueLengthLimit", 50), ("queues", 64)])
        }
        "resource.v1.AllocatedDeviceStatus" => fill! { "shareID": null },
        "resource.v1.AllocationResult" => fill! { "allocationTimestamp": null },
        "resource.v1.Device" => fill! {
            "allNodes": null, "allowMultipleAllocations": null, "bindingConditions": null, "bindingFailureConditions": null,
            "bindsToNode": null, "consumesCounters": null, "nodeName": null, "nodeSelector": null, "taints": null
        },
        "resource.v1.DeviceCapacity" => fill! { "requestPolicy": null },
        "resource.v1.DeviceClassSpec" => fill! { "extendedResourceName": null },
        "resource.v1.DeviceConstraint" => fill! { "distinctAttribute": null },
        "resource.v1.DeviceRequestAllocationResult" => {
            fill! { "bindingConditions": null, "bindingFailureConditions": null, "consumedCapacity": null, "shareID": null }
        }
        "resource.v1.DeviceSubRequest" | "resource.v1.ExactDeviceRequest" => |request| {
            request.set("capacity", Json::Null);
            request.set_default("allocationMode", "ExactCount");
            if request["allocationMode"].str() == "ExactCount" {
                request.set_default("count", 1);
            }
        },
        "resource.v1.ResourceSliceSpec" => fill! { "perDeviceNodeSelection": null, "sharedCounters": null },
        "storage.v1.VolumeError" => fill! { "errorCode": null },
        _ => return None,
    })
}

/// For fields that are always written, so that a zero stands for none.
fn unless_given(json: &mut Json, defaults: &[(&'static str, i64)]) {
    for (field, default) in defaults {
        if json[*field].is_zero() {
            json.set(field, *default);
        }
    }
}

//! What a database is made of.

use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::{Database, LABEL};

fn labels(database: &Database) -> Value {
    json!({LABEL: database.name_any()})
}

fn metadata(database: &Database) -> Value {
    json!({"name": database.name_any(), "labels": labels(database), "ownerReferences": [database.controller_owner_ref(&())]})
}

pub(super) fn password(database: &Database) -> Value {
    let password = format!("{:032x}", fastrand::u128(..));
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(database), "stringData": {"password": password}})
}

pub(super) fn service(database: &Database) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": metadata(database),
        "spec": {"clusterIP": "None", "selector": labels(database), "ports": [{"port": 5432}]},
    })
}

pub(super) fn members(database: &Database) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata(database),
        "spec": {
            "replicas": database.spec.replicas,
            "serviceName": database.name_any(),
            "selector": {"matchLabels": labels(database)},
            "template": {
                // A real cluster ignores the annotation. To towtank it says that shutting down takes a second.
                "metadata": {"labels": labels(database), "annotations": {"towtank/stop-after": "1s"}},
                "spec": {"containers": [{"name": "database", "image": database.spec.image}]},
            },
            "volumeClaimTemplates": [{
                "metadata": {"name": "data"},
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
            }],
        },
    })
}

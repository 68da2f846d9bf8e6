//! The columns of volumes, claims, their classes, ConfigMaps and Secrets.

use super::{AGE, Column, NAME, Row, joined, text, wide};
use crate::Json;

const UNSET: &str = "<unset>";
/// A finalizer keeps deleted storage while it is in use, and its phase does not show that.
const STATUS: Column =
    text("Status", |row| if row.is_deleting() { "Terminating".into() } else { row.text("status.phase") });
const CLASS_NAME: Column = text("StorageClass", |row| row.text("spec.storageClassName"));
const ATTRIBUTES: Column = text("VolumeAttributesClass", |row| row.or("spec.volumeAttributesClassName", UNSET));
const MODE: Column = wide("VolumeMode", |row| row.or("spec.volumeMode", UNSET));

pub(super) const CONFIG_MAP: &[Column] =
    &[NAME, text("Data", |row| (row.at("data").map().len() + row.at("binaryData").map().len()).into()), AGE];

pub(super) const SECRET: &[Column] =
    &[NAME, text("Type", |row| row.text("type")), text("Data", |row| row.length("data")), AGE];

pub(super) const CLAIM: &[Column] = &[
    NAME,
    STATUS,
    text("Volume", |row| row.text("spec.volumeName")),
    text("Capacity", |row| if has_volume(row) { row.or("status.capacity.storage", "0") } else { "".into() }),
    text("Access Modes", |row| access_modes(if has_volume(row) { row.at("status.accessModes") } else { Json::null() })),
    CLASS_NAME,
    ATTRIBUTES,
    AGE,
    MODE,
];

pub(super) const VOLUME: &[Column] = &[
    NAME,
    text("Capacity", |row| row.text("spec.capacity.storage")),
    text("Access Modes", |row| access_modes(row.at("spec.accessModes"))),
    text("Reclaim Policy", |row| row.text("spec.persistentVolumeReclaimPolicy")),
    STATUS,
    text("Claim", |row| match row.at("spec.claimRef") {
        Json::Null => "".into(),
        claim => format!("{}/{}", claim["namespace"].str(), claim["name"].str()).into(),
    }),
    CLASS_NAME,
    ATTRIBUTES,
    text("Reason", |row| row.text("status.reason")),
    AGE,
    MODE,
];

pub(super) const CLASS: &[Column] = &[
    text("Name", |row| {
        let is_default = row.annotations.get_str("storageclass.kubernetes.io/is-default-class") == Some("true");
        format!("{}{}", row.key.name, if is_default { " (default)" } else { "" }).into()
    }),
    text("Provisioner", |row| row.text("provisioner")),
    text("ReclaimPolicy", |row| row.text("reclaimPolicy")),
    text("VolumeBindingMode", |row| row.text("volumeBindingMode")),
    text("AllowVolumeExpansion", |row| row.at("allowVolumeExpansion").is_true().into()),
    AGE,
];

/// A claim shows a capacity and access modes only when it has a volume, and then those of its status.
fn has_volume(claim: &Row) -> bool {
    claim.at("spec.volumeName").is_set()
}

/// Such as `RWO,ROX`, in this order whatever the object's.
fn access_modes(modes: &Json) -> Json {
    let known =
        [("ReadWriteOnce", "RWO"), ("ReadOnlyMany", "ROX"), ("ReadWriteMany", "RWX"), ("ReadWriteOncePod", "RWOP")];
    let given = known.iter().filter(|(name, _)| modes.items().iter().any(|mode| mode.str() == *name));
    joined(given.map(|(_, short)| short), ",").into()
}
